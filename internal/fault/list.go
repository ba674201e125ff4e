package fault

import (
	"fmt"
	"strings"
)

const namesShown = 20

// Names joins names for a message, and says how many it left out.
func Names(names []string) string {
	if len(names) <= namesShown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:namesShown], ", "), len(names)-namesShown)
}
