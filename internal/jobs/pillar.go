package jobs

import (
	"regexp"
	"strings"

	"github.com/saltern/saltern/internal/lowdata"
)

// renderFailure starts the error in which Salt quotes a state file, with its pillar values filled in.
const renderFailure = "Rendering SLS"

// pillarTerm is a pillar matcher of a compound target, up to the end of its first key.
var pillarTerm = regexp.MustCompile(`((?:^|[\s(])[IJ].?@[\w.-]*)\S*`)

// withoutPillarValues keeps only the first key of each pillar match, as the rest is pillar data.
func withoutPillarValues(target lowdata.Target) string {
	switch {
	case strings.HasPrefix(target.Type, "pillar"):
		key, _, _ := strings.Cut(target.Expression, ":")
		return key + ":" + lowdata.RedactedText
	case strings.HasPrefix(target.Type, "compound"):
		return pillarTerm.ReplaceAllString(target.Expression, "${1}:"+lowdata.RedactedText)
	}
	return target.Expression
}

// hideRendering keeps the first line of each error.
func hideRendering(errors []any) []any {
	for i, item := range errors {
		if text, ok := item.(string); ok {
			errors[i] = firstLine(text)
		}
	}
	return errors
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
