package callformat

import (
	"strings"

	"github.com/saltern/saltern/internal/slicex"
)

// Line spells the call's arguments for Form.Line.
func (c Call) Line() string {
	return strings.Join(slicex.Map(argumentTexts(c), shellQuote), " ")
}
