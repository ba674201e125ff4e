package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v4"
)

// configFile gives flags their values from YAML. Flags and the environment win over it.
type configFile map[string]configEntry

type configEntry struct {
	line  int
	value *yaml.Node
}

func configMistake(line int, format string, args ...any) error {
	return fmt.Errorf("line %d of the config file: %s", line, fmt.Sprintf(format, args...))
}

func loadConfigFile(file io.Reader) (kong.Resolver, error) {
	config, decoder := configFile{}, yaml.NewDecoder(file)
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return config, nil
		} else if err != nil {
			return nil, fmt.Errorf("the config file cannot be read as YAML: %w", err)
		}
		for _, settings := range document.Content {
			if err := config.add(settings); err != nil {
				return nil, err
			}
		}
	}
}

func (c configFile) add(settings *yaml.Node) error {
	if settings.Kind != yaml.MappingNode && settings.ShortTag() != "!!null" {
		return configMistake(settings.Line, "write each setting as a name, a colon, a space and a value, as in `listen: 127.0.0.1:8080`")
	}
	for pair := range slices.Chunk(settings.Content, 2) {
		name := strings.ReplaceAll(pair[0].Value, "_", "-")
		if _, twice := c[name]; twice {
			return configMistake(pair[0].Line, "%q is set twice: keep one", name)
		}
		c[name] = configEntry{pair[0].Line, cmp.Or(pair[1].Alias, pair[1])}
	}
	return nil
}

// Validate refuses a key that is no setting, which is usually a typing mistake.
func (c configFile) Validate(app *kong.Application) error {
	known := configKeys(app)
	var mistakes []error
	for _, name := range slices.SortedFunc(maps.Keys(c), func(a, b string) int { return c[a].line - c[b].line }) {
		variable := variablePrefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		switch {
		case slices.Contains(known, name):
		case slices.Contains(secretVariables(), strings.TrimSuffix(variable, "_FILE")):
			mistakes = append(mistakes, configMistake(c[name].line, "%q is a secret: set %s in the environment instead", name, variable))
		default:
			mistakes = append(mistakes, configMistake(c[name].line, "there is no setting %q; %s", name, suggest(name, known)))
		}
	}
	return errors.Join(mistakes...)
}

// configKeys are the flags of the commands that read the file, less those meant only for one run.
func configKeys(app *kong.Application) []string {
	keys := []string{"masters"}
	for _, command := range app.Leaves(true) {
		if !slices.ContainsFunc(command.Flags, isConfigFlag) {
			continue
		}
		for _, flag := range command.Flags {
			if len(flag.Envs) > 0 && !isConfigFlag(flag) {
				keys = append(keys, flag.Name)
			}
		}
	}
	return keys
}

func isConfigFlag(flag *kong.Flag) bool {
	return flag.Target.Type() == reflect.TypeFor[kong.ConfigFlag]()
}

// Resolve hands a value over as it was written, so that kong and not YAML decides its type.
func (c configFile) Resolve(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	entry, set := c[flag.Name]
	if !set || slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" }) {
		return nil, nil
	}
	if flag.Name == "masters" {
		return entry.value, nil
	}
	var value any = entry.value.Value
	switch empty := entry.value.ShortTag() == "!!null" || entry.value.Kind == yaml.ScalarNode && value == ""; {
	case empty && (flag.HasDefault || flag.IsBool()):
		return nil, configMistake(entry.line, "it has no value: give one, or remove the line")
	case empty:
		return nil, nil
	case entry.value.Kind == yaml.SequenceNode && flag.IsSlice():
		items := []any{}
		for _, item := range entry.value.Content {
			if item = cmp.Or(item.Alias, item); item.Kind != yaml.ScalarNode {
				return nil, configMistake(item.Line, "each item must be plain text: put it in quotes")
			}
			items = append(items, item.Value)
		}
		value = items
	case entry.value.Kind != yaml.ScalarNode:
		return nil, configMistake(entry.line, "it takes one value, not a list or a map: put the value in quotes if it holds brackets")
	}
	// Kong would refuse a bad value too, but without the line.
	decoding := &kong.DecodeContext{Value: flag.Value, Scan: kong.Scan().PushTyped(value, kong.FlagValueToken)}
	if err := flag.Mapper.Decode(decoding, reflect.New(flag.Target.Type()).Elem()); err != nil {
		return nil, configMistake(entry.line, "%v", err)
	}
	return value, nil
}
