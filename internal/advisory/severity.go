package advisory

import "slices"

// The severities. One that is not known is empty.
const (
	Low       = "low"
	Moderate  = "moderate"
	Important = "important"
	Critical  = "critical"
)

// Severities returns every severity, the least first.
func Severities() []string { return []string{Low, Moderate, Important, Critical} }

// Rank orders severities. It is 0 for one that is not known, and 4 for Critical.
func Rank(severity string) int { return slices.Index(Severities(), severity) + 1 }

// Worse returns the higher of two severities.
func Worse(a, b string) string {
	if Rank(b) > Rank(a) {
		return b
	}
	return a
}
