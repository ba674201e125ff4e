package callformat

import (
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"
)

var outerBlanks = regexp.MustCompile(`^[\s\pZ\x{200b}]+|[\s\pZ\x{200b}]+$`)

func (r *reader) readURLEncoded() {
	r.replace(outerBlanks, "")
	if i := strings.IndexByte(r.text, '\n'); i >= 0 {
		r.fail(offset(i), "a URL-encoded call is one line; write a line break in a value as %%0A")
	}
	low := &node{kind: mapping}
	values := map[string]*node{}
	start := 0
	for pair := range strings.SplitSeq(r.text, "&") {
		at := offset(start)
		start += len(pair) + 1
		name, text, found := strings.Cut(pair, "=")
		switch {
		case pair == "" || !r.ok():
			continue
		case !found:
			r.fail(at, "expected name=value; write an & in a value as %%26")
		case isCredential(name):
			r.note(credentialsNote)
			continue
		case text == "":
			r.note("%s was ignored: salt-api drops empty values.", shown(name))
			continue
		}
		key := r.unescape(at, name)
		valueAt := offset(at.offset + len(name) + 1)
		text = r.unescape(valueAt, text)
		value := scalarAt(valueAt, text)
		if key == "arg" || key == "kwarg" {
			value = r.argumentNode(valueAt, text)
		}
		if values[key] == nil {
			values[key] = &node{at: valueAt, kind: list}
			low.fields = append(low.fields, field{at, key, values[key]})
		}
		values[key].items = append(values[key].items, value)
	}
	for i, f := range low.fields {
		if len(f.value.items) == 1 && f.key != "arg" {
			low.fields[i].value = f.value.items[0]
		}
	}
	r.readLowstate(low)
}

func (r *reader) unescape(at position, text string) string {
	plain, err := url.QueryUnescape(text)
	if err != nil || !utf8.ValidString(plain) {
		r.fail(at, "a %% escape is malformed or not UTF-8; write a percent sign as %%25")
	}
	return plain
}

func (w *writer) writeURLEncoded() string {
	if len(w.calls) > 1 {
		w.refuse("a URL-encoded request holds one call")
	}
	call := w.calls[0]
	if call.LacksTarget() {
		w.note(addTargetNote)
	}
	// Salt does not turn a form's text into the numbers that the other options need.
	w.keepOptions(call, "ret", "ret_config", "jid", "delimiter", "batch")
	if ids := call.Target.IDs; len(ids) == 1 && strings.Contains(ids[0], ",") {
		w.refuse("a lone minion id with a comma would be read as two")
	}
	pairs := []string{"client=" + string(call.Client)}
	add := func(key string, value any) {
		pairs = append(pairs, url.QueryEscape(key)+"="+strings.NewReplacer("%2A", "*", "%3D", "=").Replace(url.QueryEscape(plainText(value))))
	}
	for _, s := range w.formSettings(*call) {
		items, isList := s.value.([]any)
		switch {
		case s.key == "arg":
			for _, item := range items {
				if item == "" {
					add("arg", `""`)
				} else {
					add("arg", ArgumentText(item))
				}
			}
		case isList:
			for _, item := range items {
				add(s.key, item)
			}
		default:
			add(s.key, s.value)
		}
	}
	return strings.Join(pairs, "&") + "\n"
}

// formSettings prefers the usual "arg=k=v" to "kwarg".
func (w *writer) formSettings(call Call) []setting {
	if call.Client.Family() == Wheel {
		for _, s := range sortedSettings(call.Kwargs) {
			if text, _ := s.value.(string); len(call.Args) == 0 && (text == "" || isLowstateKey(s)) {
				w.refuse("a form cannot carry the wheel argument %s: it passes only plain text, beside \"fun\"", shown(s.key))
			}
		}
		return lowstateSettings(call)
	}
	var keywords []any
	odd := map[string]any{}
	for _, s := range sortedSettings(call.Kwargs) {
		if isKeywordName(s.key) {
			keywords = append(keywords, s.key+"="+ArgumentText(s.value))
		} else {
			odd[s.key] = s.value
		}
	}
	call.Kwargs = odd
	return append(lowstateSettings(call), setting{"arg", keywords})
}
