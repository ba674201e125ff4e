package prose

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// CompareNames orders names as people expect: in any case, and with web2 before web10. It is zero only for equal
// names. For letters, digits and the usual punctuation, it agrees with the collation natural_order.
func CompareNames(a, b string) int {
	x, y := a, b
	for x != "" && y != "" {
		if isDigit(x[0]) && isDigit(y[0]) {
			var m, n string
			m, x = cutNumber(x)
			n, y = cutNumber(y)
			if order := cmp.Or(len(m)-len(n), strings.Compare(m, n)); order != 0 {
				return order
			}
			continue
		}
		r, rSize := utf8.DecodeRuneInString(x)
		s, sSize := utf8.DecodeRuneInString(y)
		if r != s && rank(r) != rank(s) {
			return cmp.Compare(rank(r), rank(s))
		}
		x, y = x[rSize:], y[sSize:]
	}
	return cmp.Or(len(x)-len(y), strings.Compare(a, b))
}

func isDigit(char byte) bool { return char >= '0' && char <= '9' }

// cutNumber splits off the leading digits, less their zeros.
func cutNumber(text string) (number, rest string) {
	end := 0
	for end < len(text) && isDigit(text[end]) {
		end++
	}
	return strings.TrimLeft(text[:end], "0"), text[end:]
}

// rank puts the underscore with the other punctuation, before the digits.
func rank(char rune) rune {
	if char == '_' {
		return 2*'-' - 1
	}
	return 2 * unicode.ToLower(char)
}
