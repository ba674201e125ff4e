package callformat

// NoTargetNote is among Parsed.Notes when a call on minions names none.
const NoTargetNote = "The text names no target. Choose the minions before running it."

// ValueText spells a call's value as JSON, in which text is always quoted and so cannot be taken for a number.
func ValueText(value any) string { return jsonText(value) }

// TypeName says what kind of value Salt receives.
func TypeName(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case int64:
		return "integer"
	case float64:
		return "decimal number"
	case []any:
		return "list"
	case map[string]any:
		return "mapping"
	}
	return "text"
}
