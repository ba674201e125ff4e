package callformat

import (
	"slices"
	"strings"
)

type flagRole int

const (
	// displayFlag changes only what the program prints, or where it finds its settings.
	displayFlag flagRole = iota
	credentialFlag
	targetFlag
	optionFlag
	asyncFlag
	separatorFlag
	noParseFlag
)

type flag struct {
	// names and programs are separated by spaces. No programs means all three.
	names, programs string
	role            flagRole
	takesValue      bool
	// key is the target type or the option that the flag sets.
	key string
}

func flags() []flag {
	return []flag{
		{"-E --pcre", "salt", targetFlag, false, "pcre"},
		{"-L --list", "salt", targetFlag, false, "list"},
		{"-G --grain", "salt", targetFlag, false, "grain"},
		{"-P --grain-pcre", "salt", targetFlag, false, "grain_pcre"},
		{"-N --nodegroup", "salt", targetFlag, false, "nodegroup"},
		{"-R --range", "salt", targetFlag, false, "range"},
		{"-C --compound", "salt", targetFlag, false, "compound"},
		{"-I --pillar", "salt", targetFlag, false, "pillar"},
		{"-J --pillar-pcre", "salt", targetFlag, false, "pillar_pcre"},
		{"-S --ipcidr", "salt", targetFlag, false, "ipcidr"},
		{"--timeout -t", "salt salt-run", optionFlag, true, "timeout"},
		{"--batch -b --batch-size", "salt", optionFlag, true, "batch"},
		{"--batch-wait", "salt", optionFlag, true, "batch_wait"},
		{"--failhard", "salt", optionFlag, false, "failhard"},
		{"--subset", "salt", optionFlag, true, "subset"},
		{"--delimiter", "salt", optionFlag, true, "delimiter"},
		{"--return", "salt salt-call", optionFlag, true, "ret"},
		{"--return_config", "salt", optionFlag, true, "ret_config"},
		{"--return_kwargs", "salt", optionFlag, true, "ret_kwargs"},
		{"--metadata", "salt", optionFlag, true, "metadata"},
		{"--module-executors", "salt salt-call", optionFlag, true, "module_executors"},
		{"--executor-opts", "salt salt-call", optionFlag, true, "executor_opts"},
		{"--async", "salt salt-run", asyncFlag, false, ""},
		{"--args-separator", "salt", separatorFlag, true, ""},
		{"--no-parse", "", noParseFlag, true, ""},
		{"-a --auth --eauth --external-auth --username --password", "", credentialFlag, true, ""},
		{"-T --make-token", "", credentialFlag, false, ""},
		{"-c --config-dir -l --log-level --log-file --log-file-level --out --output --out-indent --output-indent " +
			"--out-file --output-file --state-output --state_output --state-verbose --state_verbose", "", displayFlag, true, ""},
		{"--no-color --no-colour --force-color --force-colour --out-file-append --output-file-append --output-diff --hard-crash", "", displayFlag, false, ""},
		{"-s --static -p --progress -v --verbose --hide-timeout --show-timeout --show-jid --summary", "salt", displayFlag, false, ""},
		{"--quiet --skip-grains", "salt-run", displayFlag, false, ""},
		{"--local --retcode-passthrough --skip-grains --metadata --no-return-event", "salt-call", displayFlag, false, ""},
		{"-t --timeout", "salt-call", displayFlag, true, ""},
	}
}

func (f flag) belongsTo(program string) bool {
	return f.programs == "" || hasWord(f.programs, program)
}

func hasWord(words, word string) bool {
	return slices.Contains(strings.Fields(words), word)
}

func isYAMLOption(key string) bool {
	return hasWord("ret_kwargs metadata module_executors executor_opts", key)
}

// commandLine is what the flags of one command say.
type commandLine struct {
	*reader
	program    string
	targetType string
	options    []field
	async      bool
	separator  string
	untyped    []string
}

// takeFlags reads flags from anywhere in the command, as Salt does, and returns the other words.
func (c *commandLine) takeFlags(words []*node) []*node {
	var rest []*node
	for len(words) > 0 && c.ok() {
		word, text := words[0], wordText(words[0])
		words = words[1:]
		switch {
		case text == "--":
			return append(rest, words...)
		case strings.HasPrefix(text, "--"):
			name, value, attached := strings.Cut(text, "=")
			f := c.lookUp(word.at, name)
			if attached && !f.takesValue {
				c.fail(word.at, "%s takes no value", shown(name))
			}
			words = c.apply(word.at, name, f, value, attached, words)
		case len(text) > 1 && text[0] == '-':
			for i := 1; i < len(text) && c.ok(); i++ {
				name := "-" + text[i:i+1]
				f := c.lookUp(word.at, name)
				words = c.apply(word.at, name, f, text[i+1:], i+1 < len(text), words)
				if f.takesValue {
					break
				}
			}
		default:
			rest = append(rest, word)
		}
	}
	return rest
}

func (c *commandLine) lookUp(at position, name string) flag {
	for _, f := range flags() {
		if strings.Contains(f.names, name) && hasWord(f.names, name) && f.belongsTo(c.program) {
			return f
		}
	}
	// The name is not repeated: it could be the stray half of a password.
	c.fail(at, "this option of %s is unknown or not supported; put -- before arguments that start with a dash", c.program)
	return flag{}
}

// apply records one flag and returns the words that it leaves.
func (c *commandLine) apply(at position, name string, f flag, value string, attached bool, words []*node) []*node {
	if f.takesValue && !attached {
		if len(words) == 0 {
			c.fail(at, "%s needs a value", name)
			return nil
		}
		value, words = wordText(words[0]), words[1:]
	}
	if f.takesValue && value == "" && (f.role == optionFlag || f.role == separatorFlag) {
		c.fail(at, "%s needs a value", name)
	}
	switch f.role {
	case displayFlag:
		c.note("%s was ignored: it is not part of the call.", name)
	case credentialFlag:
		c.note(credentialsNote)
	case targetFlag:
		if c.targetType != "" && c.targetType != f.key {
			c.fail(at, "use only one target flag")
		}
		c.targetType = f.key
	case optionFlag:
		option := field{at, f.key, scalarAt(at, value)}
		if !f.takesValue {
			option.value = scalarAt(at, true)
		} else if isYAMLOption(f.key) {
			option.value = c.argumentNode(at, value)
		}
		c.options = append(c.options, option)
	case asyncFlag:
		c.async = true
	case separatorFlag:
		c.separator = value
	case noParseFlag:
		c.untyped = splitOn(value, ", ")
	}
	return words
}
