package main

import (
	"strings"

	"github.com/alecthomas/kong"
)

// examples are shown by --help, keyed by command.
func examples() map[string][]string {
	return map[string][]string{
		"": {
			"saltern demo",
			"saltern formula /srv/salt",
			"saltern serve --config /etc/saltern/saltern.yaml",
		},
		"serve": {
			"saltern serve --config /etc/saltern/saltern.yaml",
			"saltern serve --salt-url https://salt.example.com:8000 \\\n    --salt-username saltern --salt-password-file ~/salt-password",
		},
		"demo":                     {"saltern demo", "saltern demo --minions 2000 --listen 127.0.0.1:9000"},
		"doctor":                   {"saltern doctor --config /etc/saltern/saltern.yaml"},
		"health":                   {"saltern health --listen 127.0.0.1:9000"},
		"formula":                  {"saltern formula /srv/salt", "saltern formula /srv/salt --force --salt-eauth pam"},
		"call explain":             {`saltern call explain "salt 'web*' pkg.version openssl"`},
		"user list":                {"saltern user list --config /etc/saltern/saltern.yaml"},
		"user create":              {"saltern user create oncall --role operator"},
		"user reset":               {"saltern user reset admin --make-admin"},
		"user reset-second-factor": {"saltern user reset-second-factor admin"},
		"audit verify":             {"saltern audit verify --config /etc/saltern/saltern.yaml"},
		"completion":               {"saltern completion bash > ~/.local/share/bash-completion/completions/saltern"},
	}
}

func addExamples(parser *kong.Kong) error {
	for _, node := range append(parser.Model.Leaves(true), parser.Model.Node) {
		if lines := examples()[node.Path()]; lines != nil {
			node.Detail = strings.TrimSpace(node.Detail + "\n\nExamples:\n\n  " + strings.Join(lines, "\n  "))
		}
	}
	return nil
}
