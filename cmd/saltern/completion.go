package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// Each script asks `saltern complete`, so it never goes out of date, and offers files when that offers nothing.
const (
	bashCompletion = `_saltern() {
	mapfile -t COMPREPLY < <("${COMP_WORDS[0]}" complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null | cut -f 1)
}
complete -o default -F _saltern saltern
`
	zshCompletion = `#compdef saltern
_saltern() {
	local -a offers=(${(f)"$($words[1] complete -- "${(@)words[2,CURRENT]}" 2>/dev/null | tr '\t' :)"})
	if (( $#offers )); then
		_describe saltern offers
	else
		compset -P '--*='
		_files
	fi
}
if [[ $funcstack[1] == _saltern ]]; then _saltern; else compdef _saltern saltern; fi
`
	fishCompletion = `function __saltern_offers
	set -l words (commandline -opc)
	set -l current (commandline -ct)
	set -l offers ($words[1] complete -- $words[2..] "$current" 2>/dev/null)
	string join \n -- $offers
	if not set -q offers[1]
		set -l flag (string match -r -- '^--[^=]*=' "$current")
		for path in (__fish_complete_path (string replace -r -- '^--[^=]*=' '' "$current"))
			echo "$flag$path"
		end
	end
end
complete -c saltern -f -a '(__saltern_offers)'
`
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c completionCommand) Run(out io.Writer) error {
	_, err := io.WriteString(out, map[string]string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}[c.Shell])
	return err
}

// completeCommand prints each word that could finish the last one, with a tab and its help.
type completeCommand struct {
	Words []string `arg:""`
}

func (c completeCommand) Run(command *kong.Context, out io.Writer) error {
	typed, current := c.Words[:len(c.Words)-1], c.Words[len(c.Words)-1]
	node := command.Model.Node
	for _, word := range typed {
		if i := slices.IndexFunc(node.Children, func(child *kong.Node) bool { return child.Name == word }); i >= 0 {
			node = node.Children[i]
		}
	}
	for _, offer := range offers(node, typed, current) {
		if strings.HasPrefix(offer.word, current) {
			if _, err := fmt.Fprintf(out, "%s\t%s\n", offer.word, offer.help); err != nil {
				return err
			}
		}
	}
	return nil
}

type offer struct{ word, help string }

func offers(node *kong.Node, typed []string, current string) (all []offer) {
	flags := slices.Concat(node.AllFlags(true)...)
	// bash passes --flag=value as three words.
	if len(typed) > 0 && typed[len(typed)-1] == "=" {
		typed = typed[:len(typed)-1]
	}
	for _, flag := range flags {
		if len(typed) > 0 && typed[len(typed)-1] == "--"+flag.Name && !flag.IsBool() {
			return choices(flag.Value)
		}
	}
	if strings.HasPrefix(current, "-") {
		for _, flag := range flags {
			all = append(all, offer{"--" + flag.Name, flag.Help})
		}
		return all
	}
	for _, child := range node.Children {
		if !child.Hidden {
			all = append(all, offer{child.Name, child.Help})
		}
	}
	for _, argument := range node.Positional {
		all = append(all, choices(argument)...)
	}
	return all
}

func choices(value *kong.Value) (all []offer) {
	if value.Enum != "" {
		for _, word := range value.EnumSlice() {
			all = append(all, offer{word: word})
		}
	}
	return all
}
