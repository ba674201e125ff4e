package saltsim

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

var (
	keywordPattern     = regexp.MustCompile(`(?s)^([\pL_][\pL\pN_.-]*)=([^=].*)?$`)
	integerPattern     = regexp.MustCompile(`^[-+]?[0-9]+$`)
	floatPattern       = regexp.MustCompile(`^[-+]?[0-9]+\.[0-9]*$`)
	sexagesimalPattern = regexp.MustCompile(`^[1-9][0-9]*(:[0-5]?[0-9])+$`)
)

// publishedArguments is a lowstate's "arg" with its "kwarg" appended, which is
// how the master stores and publishes them.
func publishedArguments(low object) []any {
	var arguments []any
	switch arg := low["arg"].(type) {
	case nil:
	case []any:
		arguments = slices.Clone(arg)
	default:
		arguments = []any{arg}
	}
	if kwarg, _ := low["kwarg"].(object); len(kwarg) > 0 {
		marked := maps.Clone(kwarg)
		marked["__kwarg__"] = true
		arguments = append(arguments, marked)
	}
	return list(arguments)
}

// splitArguments reads published arguments as a minion or a runner does. Both
// give "k=v" its YAML type; only a runner does so for plain strings.
func splitArguments(published []any, typePlainStrings bool) ([]any, object) {
	args, kwargs := []any{}, object{}
	for _, argument := range published {
		if keywords, ok := argument.(object); ok && keywords["__kwarg__"] == true {
			maps.Copy(kwargs, keywords)
			delete(kwargs, "__kwarg__")
			continue
		}
		if word, ok := argument.(string); ok {
			if match := keywordPattern.FindStringSubmatch(word); match != nil {
				kwargs[match[1]] = yamlValue(match[2])
				continue
			}
			if typePlainStrings {
				argument = yamlValue(word)
			}
		}
		args = append(args, argument)
	}
	return args, kwargs
}

// yamlValue types a command-line word as Salt does, by YAML 1.1.
func yamlValue(word string) any {
	switch word {
	case "true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON":
		return true
	case "false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF":
		return false
	case "null", "Null", "NULL", "~", "None":
		return nil
	}
	switch {
	case integerPattern.MatchString(word):
		if n, err := strconv.ParseInt(word, 10, 64); err == nil {
			return json.Number(strconv.FormatInt(n, 10))
		}
		// Salt keeps what has the length of a jid as a string.
		if word[0] > '0' && len(word) != 20 {
			return json.Number(word)
		}
	case floatPattern.MatchString(word):
		f, _ := strconv.ParseFloat(word, 64)
		return json.Number(strconv.FormatFloat(f, 'f', -1, 64))
	case sexagesimalPattern.MatchString(word):
		total := 0
		for part := range strings.SplitSeq(word, ":") {
			n, _ := strconv.Atoi(part)
			total = total*60 + n
		}
		return json.Number(strconv.Itoa(total))
	case word != "" && strings.ContainsRune(`[{"'`, rune(word[0])):
		var parsed, value any
		if yaml.Unmarshal([]byte(word), &parsed) == nil && convert(parsed, &value) == nil {
			return value
		}
	}
	return word
}

// convert copies a value into another shape by way of JSON, strictly.
func convert(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	return decoder.Decode(to)
}

// argument finds a parameter by position or by name, or returns nil.
func (c Call) argument(position int, name string) any {
	if position < len(c.Args) {
		return c.Args[position]
	}
	return c.Kwargs[name]
}

// truthy is Python's bool(): the string "False" is true.
func truthy(value any) bool {
	switch v := value.(type) {
	case bool:
		return v
	case string:
		return v != ""
	case json.Number:
		return number(v, 0) != 0
	case []any:
		return len(v) > 0
	case object:
		return len(v) > 0
	}
	return value != nil
}

// text is Python's str() for scalars, except that nil is empty.
func text(value any) string {
	switch value {
	case nil:
		return ""
	case true:
		return "True"
	case false:
		return "False"
	}
	return fmt.Sprint(value)
}

func number(value any, fallback float64) float64 {
	if f, err := strconv.ParseFloat(text(value), 64); err == nil {
		return f
	}
	return fallback
}

// words reads a list of strings, or one string of them joined by commas.
// Elements that are not strings equal no name, so they are dropped.
func words(value any) []string {
	switch v := value.(type) {
	case string:
		return strings.Split(v, ",")
	case []string:
		return v
	case []any:
		var found []string
		for _, element := range v {
			if word, ok := element.(string); ok {
				found = append(found, word)
			}
		}
		return found
	}
	return nil
}
