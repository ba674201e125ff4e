package callformat

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// YAML 1.1 numbers, as the PyYAML under Salt knows them.
var (
	yamlInteger = regexp.MustCompile(`^[-+]?(0b[01_]+|0x[\da-fA-F_]+|0[0-7_]*|[1-9][\d_]*(:[0-5]?\d)*)$`)
	yamlFloat   = regexp.MustCompile(`^([-+]?\d[\d_]*\.[\d_]*([eE][-+]\d+)?|\.\d[\d_]*([eE][-+]\d+)?|[-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*)$`)
)

// maxDigits keeps big-number arithmetic quick. Python has a like limit.
const maxDigits = 1000

// plainScalar types an unquoted YAML scalar as Salt's loader does. It reports false where
// that loader raises an error.
func (r *reader) plainScalar(at position, text string) (*node, bool) {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return scalarAt(at, nil), true
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return scalarAt(at, true), true
	case "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return scalarAt(at, false), true
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF", "-.inf", "-.Inf", "-.INF", ".nan", ".NaN", ".NAN":
		// No call can hold any of these, so they need not be told apart.
		return scalarAt(at, math.Inf(1)), true
	case "=", "<<":
		return nil, false
	}
	switch {
	case yamlInteger.MatchString(text):
		return r.yamlInteger(at, text)
	case yamlFloat.MatchString(text):
		return scalarAt(at, parseYAMLFloat(text)), true
	}
	return scalarAt(at, text), true
}

func (r *reader) yamlInteger(at position, text string) (*node, bool) {
	if len(text) > maxDigits {
		return unusableAt(at, "this number is too long; quote it to send it as text"), true
	}
	// Salt drops leading zeros so that a mode such as 0644 stays 644. A sign defeats that.
	if text[0] == '0' && !strings.HasPrefix(text, "0b") && !strings.HasPrefix(text, "0x") {
		if text = strings.TrimLeft(text, "0"); text == "" {
			text = "0"
		}
	}
	digits := strings.TrimLeft(strings.ReplaceAll(text, "_", ""), "+-")
	total := new(big.Int)
	for i, part := range strings.Split(digits, ":") {
		base := 10
		if i == 0 {
			base = 0
		}
		number, ok := new(big.Int).SetString(part, base)
		if !ok {
			return nil, false
		}
		total.Mul(total, big.NewInt(60)).Add(total, number)
	}
	if text[0] == '-' {
		total.Neg(total)
	}
	return r.integer(at, total), true
}

// integer turns a number past 64 bits, such as a job id, into text, as Salt's transport does.
func (r *reader) integer(at position, number *big.Int) *node {
	if number.IsInt64() {
		return scalarAt(at, number.Int64())
	}
	r.note("A number too large for 64 bits is passed as text.")
	return &node{at: at, scalar: number.String(), oversized: true}
}

func parseYAMLFloat(text string) float64 {
	parts := strings.Split(strings.TrimLeft(strings.ReplaceAll(text, "_", ""), "+-"), ":")
	total, weight := 0.0, 1.0
	for i := len(parts) - 1; i >= 0; i-- {
		// The pattern admits only numbers; one out of range becomes infinity and is refused later.
		number, _ := strconv.ParseFloat(parts[i], 64)
		total += float64(number * weight)
		weight *= 60
	}
	if text[0] == '-' {
		return -total
	}
	return total
}
