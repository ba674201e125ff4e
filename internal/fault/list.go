package fault

import (
	"fmt"
	"strings"
)

// NamesShown is how many names a message holds.
const NamesShown = 20

// Names joins names for a message, and says how many it left out.
func Names(names []string) string {
	return FirstNames(names, len(names))
}

// FirstNames is Names for the start of a list that has total names.
func FirstNames(names []string, total int) string {
	if names = names[:min(len(names), NamesShown)]; len(names) < total {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), total-len(names))
	}
	return strings.Join(names, ", ")
}
