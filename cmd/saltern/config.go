package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v4"
)

// configFile gives flags their values from YAML. Flags and the environment win over it.
type configFile map[string]yaml.Node

func loadConfigFile(file io.Reader) (kong.Resolver, error) {
	var settings map[string]yaml.Node
	if err := yaml.NewDecoder(file).Decode(&settings); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("the config file is not a YAML map of settings: %w", err)
	}
	config := configFile{}
	for name, value := range settings {
		name = strings.ReplaceAll(name, "_", "-")
		if other, twice := config[name]; twice {
			return nil, fmt.Errorf("line %d of the config file: %q is set twice", max(value.Line, other.Line), name)
		}
		config[name] = value
	}
	return config, nil
}

// Validate refuses a key that is not a flag, which is usually a typing mistake.
func (c configFile) Validate(app *kong.Application) error {
	unknown := maps.Clone(c)
	for _, command := range app.Leaves(false) {
		for _, flag := range command.Flags {
			delete(unknown, flag.Name)
		}
	}
	if len(unknown) > 0 {
		name := slices.Min(slices.Collect(maps.Keys(unknown)))
		return fmt.Errorf("line %d of the config file: there is no setting %q; `saltern serve --help` lists them", unknown[name].Line, name)
	}
	return nil
}

// Resolve hands a value over as it was written, so that kong and not YAML decides its type.
func (c configFile) Resolve(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	node, set := c[flag.Name]
	if !set || slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" }) {
		return nil, nil
	}
	if flag.Name == "masters" {
		return &node, nil
	}
	if node.Kind == yaml.ScalarNode {
		return node.Value, nil
	}
	var value any
	err := node.Decode(&value)
	return value, err
}

// secret reads the environment variable name, or the file that name_FILE names.
func secret(name string) (string, error) {
	value, path := os.Getenv(name), os.Getenv(name+"_FILE")
	if path == "" {
		return value, nil
	}
	if value != "" {
		return "", fmt.Errorf("%s and %[1]s_FILE are both set: keep one", name)
	}
	value, err := readSecretFile(path)
	if err != nil {
		return "", fmt.Errorf("%s_FILE: %w", name, err)
	}
	return value, nil
}

// readSecretFile leaves out what editors add: a byte order mark and a final line break.
func readSecretFile(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	value := strings.TrimRight(strings.TrimPrefix(string(content), "\uFEFF"), "\r\n")
	if value == "" {
		return "", fmt.Errorf("%s is empty", path)
	}
	return value, nil
}
