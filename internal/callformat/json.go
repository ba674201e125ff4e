package callformat

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/big"
	"strconv"
	"strings"
)

func (r *reader) readJSON() {
	r.straighten(codeSyntax)
	if syntaxError, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(r.text), new(json.RawMessage))); ok {
		r.failJSON(syntaxError)
		return
	}
	decoder := json.NewDecoder(strings.NewReader(r.text))
	decoder.UseNumber()
	for _, low := range argumentsOf(r.jsonNode(decoder, 1)) {
		r.readLowstate(low)
	}
}

// failJSON words the fault anew, because the library's message quotes the input.
func (r *reader) failJSON(err *json.SyntaxError) {
	at, message := offset(max(0, int(err.Offset)-1)), err.Error()
	switch {
	case strings.Contains(message, "max depth"):
		r.fail(at, tooDeep)
	case strings.Contains(message, "unexpected end"):
		r.fail(offset(len(r.text)), "invalid JSON: the text ends before a quote or bracket is closed")
	case strings.Contains(message, "object key string"):
		r.fail(at, "invalid JSON: expected a key in double quotes; JSON allows no comment and no comma after the last item")
	case strings.Contains(message, "top-level"):
		r.fail(at, "invalid JSON: there is more text after the end; put several calls in one list")
	case strings.Contains(message, "after"):
		r.fail(at, "invalid JSON: expected a comma, a colon or a closing bracket")
	case strings.Contains(message, "in string"):
		r.fail(at, "invalid JSON: text holds a line break, a control character or a bad escape")
	default:
		r.fail(at, "invalid JSON: expected a value; JSON allows no single quotes, no comment and no comma after the last item")
	}
}

// jsonNode reads token by token, which keeps positions and repeated keys.
func (r *reader) jsonNode(decoder *json.Decoder, depth int) *node {
	rest := r.text[decoder.InputOffset():]
	at := offset(len(r.text) - len(strings.TrimLeft(rest, " \t\n,:")))
	token, err := decoder.Token()
	if err != nil {
		r.fail(at, "invalid JSON")
	}
	if number, ok := token.(json.Number); ok {
		return r.decimal(at, number.String())
	}
	delimiter, nested := token.(json.Delim)
	if !nested {
		return scalarAt(at, token)
	}
	if depth > MaxDepth {
		r.fail(at, tooDeep)
	}
	n := &node{at: at, kind: list}
	if delimiter == '{' {
		n.kind = mapping
	}
	for r.ok() && decoder.More() {
		item := r.jsonNode(decoder, depth+1)
		if n.kind == list {
			n.items = append(n.items, item)
		} else {
			n.fields = append(n.fields, field{item.at, r.textOf(item, "a key"), r.jsonNode(decoder, depth+1)})
		}
	}
	if _, err := decoder.Token(); err != nil {
		r.fail(at, "invalid JSON")
	}
	return n
}

// decimal reads a number as JSON and Python write it.
func (r *reader) decimal(at position, text string) *node {
	if len(text) <= maxDigits {
		if whole, ok := new(big.Int).SetString(text, 0); ok {
			return r.integer(at, whole)
		}
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			return scalarAt(at, number)
		}
	}
	return unusableAt(at, "this number is malformed or too large; quote it to send it as text")
}

func (w *writer) writeJSON() string {
	var objects []string
	for _, call := range w.calls {
		if call.LacksTarget() {
			w.note(addTargetNote)
		}
		lines := []string{`  "client": ` + jsonText(string(call.Client))}
		for _, s := range lowstateSettings(*call) {
			lines = append(lines, "  "+jsonText(s.key)+": "+jsonText(s.value))
		}
		objects = append(objects, "{\n"+strings.Join(lines, ",\n")+"\n}")
	}
	return "[" + strings.Join(objects, ", ") + "]\n"
}

// DecodeJSON keeps numbers as they are written, as json.Number. With an error it returns the zero value.
func DecodeJSON[T any](text []byte) (value T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return *new(T), err
	}
	return value, nil
}
