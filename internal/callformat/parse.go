package callformat

import (
	"fmt"
	"regexp"
	"strings"
)

// Limits on what Parse and Form accept.
const (
	MaxBytes = 256 << 10
	MaxDepth = 64
	MaxCalls = 200
)

const (
	tooLarge = "the text is larger than 256 KiB"
	tooDeep  = "values are nested more than 64 levels deep"
)

// Parsed is what a text says.
type Parsed struct {
	Format Format
	// Calls holds at least one call, in the order written.
	Calls []Call
	// Notes are sentences for the user about what was cleaned, ignored or assumed.
	Notes []string
}

// Error is a fault in the input. It may name a key or an option, and never repeats a value.
type Error struct {
	// Field is the Form field at fault, and empty for Parse.
	Field string
	// Line and Column count from 1, in characters of the text as pasted.
	Line, Column int
	Message      string
}

func (e *Error) Error() string {
	if e.Field != "" && e.Field != FieldLine {
		return e.Field + ": " + e.Message
	}
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Message)
}

// Parse reads the calls in pasted text or a file's contents, UTF-8 or UTF-16.
// It finds the format itself when given Detect. A fault in the text is an *Error.
func Parse(text string, format Format) (Parsed, error) {
	if _, known := format.codec(); !known && format != Detect {
		return Parsed{}, fmt.Errorf("unknown format %s: choose one of %v", shown(string(format)), Formats())
	}
	r := newReader()
	r.format = format
	r.load(text)
	if r.ok() {
		r.unwrap()
		r.read()
	}
	if len(r.calls) == 0 {
		r.fail(position{}, "the text holds no call")
	}
	if !r.ok() {
		return Parsed{}, r.err
	}
	return Parsed{Format: r.format, Calls: r.calls, Notes: r.notes}, nil
}

func (r *reader) read() {
	if r.format == Detect {
		r.format = detectText(r.text)
	}
	if c, _ := r.format.codec(); c.read != nil {
		c.read(r)
		return
	}
	document := r.yamlDocument()
	if !r.ok() || document == nil {
		return
	}
	if r.format == Detect {
		r.format = r.detectYAML(document)
	}
	if c, _ := r.format.codec(); r.ok() {
		c.readYAML(r, document)
	}
}

var (
	// yamlStart is an ID above a function. The ID of cmd.run can look like any other format.
	yamlStart   = regexp.MustCompile(`^.*: *\n[\s\pZ]+[\w.]+(:| *\n| *$)`)
	jsonStart   = regexp.MustCompile(`^(\{|//\s|/\*\s|\[\s*($|[\[\]{"]))`)
	formStart   = regexp.MustCompile(`^[\w%.-]+=[^\s&]*(&|$)|^(client|fun|tgt)=[^(]*&`)
	pythonStart = regexp.MustCompile(`^(>>>|import\s|from\s+\S+\s+import\s|with\s.*\(|[\w.]+\s*(=|\())`)
)

// detectText picks a format from the first line that is no comment. Detect means YAML.
func detectText(text string) Format {
	onlyComments, rest := Detect, text
	for line := range strings.Lines(text) {
		fromHere := rest
		rest = rest[len(line):]
		line = strings.TrimFunc(line, isBlank)
		switch {
		case line == "":
		case line[0] == '#':
			if commandStart.MatchString(line) {
				onlyComments = CLI
			}
		case yamlStart.MatchString(fromHere) && line[0] != '{' && line[0] != '[':
			return Detect
		case commandStart.MatchString(line):
			return CLI
		case jsonStart.MatchString(line) && !templateTag.MatchString(line[:min(2, len(line))]):
			return JSON
		case formStart.MatchString(line) && strings.Contains(text, "&"):
			return URLEncoded
		case pythonStart.MatchString(line):
			return Python
		case onlyComments == CLI && !strings.Contains(text, ":\n"):
			return CLI
		default:
			return Detect
		}
	}
	return onlyComments
}

func (r *reader) detectYAML(document *node) Format {
	found := Detect
	for _, entry := range document.fields {
		format := entryFormat(entry)
		if found != Detect && format != Detect && format != found {
			r.fail(entry.at, "the text mixes two formats, %s and %s; paste one part", found.Name(), format.Name())
		}
		if format != Detect {
			found = format
		}
	}
	if found == Detect {
		r.fail(document.at, "this is not a Salt call in any known format; a command looks like: salt 'web*' test.ping")
	}
	return found
}

func entryFormat(entry field) Format {
	body := entry.value
	if entry.key == "mine_functions" {
		return Mine
	}
	if body.get("function") != nil || body.get("sls") != nil || body.get("match") != nil {
		return Overstate
	}
	declaration, _ := body.scalar.(string)
	if len(body.fields) > 0 {
		first := body.fields[0]
		if entry.key == "schedule" && (first.value.kind == mapping || first.key == "enabled") {
			return Schedule
		}
		declaration = first.key
		if first.value.kind == list && !strings.Contains(declaration, ".") {
			declaration += ".function"
		}
	}
	switch {
	case !functionName.MatchString(declaration):
		return Detect
	case strings.HasPrefix(declaration, "salt."):
		return Orchestrate
	case strings.Count(declaration, ".") > 1:
		return Reactor
	}
	return State
}
