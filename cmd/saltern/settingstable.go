package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// settingsMarker is followed, to the end of its file, by the generated tables.
const settingsMarker = "<!-- `make generate` writes the rest of this page from the flags. -->\n"

// writeSettingsCommand is run by `make generate`.
type writeSettingsCommand struct {
	Page string `arg:"" type:"existingfile"`
}

func (c writeSettingsCommand) Run(command *kong.Context) error {
	content, err := os.ReadFile(c.Page)
	if err != nil {
		return err
	}
	prose, _, found := strings.Cut(string(content), settingsMarker)
	if !found {
		return fmt.Errorf("%s lacks the line %s", c.Page, settingsMarker)
	}
	leaves := command.Model.Leaves(true)
	serve := leaves[slices.IndexFunc(leaves, func(node *kong.Node) bool { return node.Name == "serve" })]
	return writePublicFile(c.Page, []byte(prose+settingsMarker+settingsTables(serve.Flags)))
}

// settingsTables returns a Markdown table for each group of flags.
func settingsTables(flags []*kong.Flag) string {
	var titles []string
	rows := map[string]string{}
	for _, flag := range flags {
		if flag.Hidden {
			continue
		}
		title, value := "General", ""
		if flag.Group != nil {
			title = flag.Group.Title
		}
		if flag.HasDefault {
			value = "`" + flag.Default + "`"
		} else if flag.IsBool() {
			value = "`false`"
		}
		if rows[title] == "" {
			titles = append(titles, title)
		}
		rows[title] += fmt.Sprintf("| `%s` | %s | %s |\n", flag.Name, value, strings.ReplaceAll(flag.Help, "|", `\|`))
	}
	var tables strings.Builder
	for _, title := range titles {
		fmt.Fprintf(&tables, "\n### %s\n\n| Setting | Default | Meaning |\n|---|---|---|\n%s", title, rows[title])
	}
	return tables.String()
}
