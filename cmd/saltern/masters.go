package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v4"

	"github.com/saltern/saltern/internal/salt"
)

var masterName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// masterEntry is one of the config file's masters.
type masterEntry struct {
	name, url, username, eauth, env, caFile, passwordFile string
}

// masterList is the config file's "masters" key.
type masterList []masterEntry

// Decode reads the list for kong.
func (l *masterList) Decode(ctx *kong.DecodeContext) error {
	node, fromFile := ctx.Scan.Pop().Value.(*yaml.Node)
	if !fromFile {
		return errors.New("masters are listed in the --config file (docs/connecting-salt.md)")
	}
	if node.Kind != yaml.SequenceNode || len(node.Content) == 0 {
		return configMistake(node.Line, "masters must be a list with at least one entry")
	}
	for _, item := range node.Content {
		entry, err := decodeMaster(item)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(*l, entry.repeats) {
			return configMistake(item.Line, "the master %q has the name or url of an earlier one", entry.name)
		}
		*l = append(*l, entry)
	}
	return nil
}

// repeats guards against listing one master twice, which would let its hosts be patched twice at once.
func (e masterEntry) repeats(other masterEntry) bool {
	return strings.EqualFold(e.name, other.name) || strings.EqualFold(strings.TrimRight(e.url, "/"), strings.TrimRight(other.url, "/"))
}

func decodeMaster(node *yaml.Node) (entry masterEntry, err error) {
	mistake := func(line int, format string, args ...any) (masterEntry, error) {
		return masterEntry{}, configMistake(line, format, args...)
	}
	if node.Kind != yaml.MappingNode {
		return mistake(node.Line, "each master must be a map with a name, a url and a password_file")
	}
	fields := map[string]*string{"name": &entry.name, "url": &entry.url, "username": &entry.username,
		"eauth": &entry.eauth, "env": &entry.env, "ca_file": &entry.caFile, "password_file": &entry.passwordFile}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], cmp.Or(pair[1].Alias, pair[1])
		field := fields[strings.ReplaceAll(key.Value, "-", "_")]
		switch {
		case field == nil:
			return mistake(key.Line, "a master has no setting %q; it has name, url, username, eauth, env, ca_file and password_file", key.Value)
		case *field != "":
			return mistake(key.Line, "%q is set twice", key.Value)
		case value.Kind != yaml.ScalarNode || value.Value == "":
			return mistake(key.Line, "%q needs one value", key.Value)
		}
		*field = value.Value
	}
	if !masterName.MatchString(entry.name) {
		return mistake(node.Line, "each master needs a name of up to 63 letters, digits, dots, dashes and underscores")
	}
	if entry.url == "" || entry.passwordFile == "" {
		return mistake(node.Line, "the master %q needs a url and a password_file", entry.name)
	}
	return entry, nil
}

// connect gives each master a session of its own. What an entry leaves out comes from shared.
func (l masterList) connect(shared salt.Config) (salt.Masters, error) {
	masters := salt.Masters{}
	var errs []error
	for _, entry := range l {
		config := shared
		config.URL, config.Username, config.Eauth = entry.url, cmp.Or(entry.username, shared.Username), cmp.Or(entry.eauth, shared.Eauth)
		config.Env = cmp.Or(entry.env, shared.Env)
		if entry.caFile != "" {
			config.CAFile = kong.ExpandPath(entry.caFile)
		}
		passwordFile := kong.ExpandPath(entry.passwordFile)
		config.Password, config.Logger = passwordFromFile(passwordFile), shared.Logger.With("master", entry.name)
		_, passwordErr := readSecretFile(passwordFile)
		master, masterErr := salt.NewMaster(config)
		if err := errors.Join(passwordErr, masterErr); err != nil {
			errs = append(errs, fmt.Errorf("the master %q: %w", entry.name, err))
		}
		masters[entry.name] = master
	}
	return masters, errors.Join(errs...)
}
