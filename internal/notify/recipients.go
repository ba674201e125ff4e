package notify

import (
	"net/mail"
	"regexp"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

const maxRecipients = 50

// listItem runs up to a comma, semicolon or line break that is not in a quoted name or a comment.
var listItem = regexp.MustCompile(`("(\\.|[^"\\\r\n])*"|\([^)\r\n]*\)|[^,;\r\n])+`)

// ParseRecipients reads addresses as people type or paste them: each text may hold several,
// separated by commas, semicolons, lines or, if they have no names, spaces. Repeats are dropped.
func ParseRecipients(texts []string) (recipients []string, err error) {
	for _, item := range listItem.FindAllString(strings.Join(texts, "\n"), -1) {
		addresses := strings.Fields(item)
		if slices.ContainsFunc(addresses, func(word string) bool { return !isMailAddress(word) }) || isMailAddress(item) {
			addresses = []string{strings.TrimSpace(item)}
		}
		for _, address := range addresses {
			if !isMailAddress(address) {
				return nil, fault.New(fault.Invalid, "bad_recipients", "%q is not a mail address.", postgres.Clip(address, 100))
			}
			if len(recipients) <= maxRecipients {
				recipients = append(recipients, Without([]string{address}, recipients)...)
			}
		}
	}
	if len(recipients) == 0 || len(recipients) > maxRecipients {
		return nil, fault.New(fault.Invalid, "bad_recipients", "Give from 1 to %d recipients.", maxRecipients)
	}
	return recipients, nil
}

// Without returns the recipients whose mailboxes are not among others, whatever names they go by.
func Without(recipients, others []string) []string {
	return slicex.Filter(recipients, func(recipient string) bool {
		return !slices.ContainsFunc(others, func(other string) bool { return strings.EqualFold(mailbox(other), mailbox(recipient)) })
	})
}

// mailbox returns an address without its name, as an envelope has it.
func mailbox(address string) string {
	parsed, err := mail.ParseAddress(address)
	if err != nil {
		return address
	}
	return strings.Trim((&mail.Address{Address: parsed.Address}).String(), "<>")
}

func isMailAddress(text string) bool {
	_, err := mail.ParseAddress(text)
	return err == nil && len(text) <= maxFieldBytes && postgres.Text(text) == text && !strings.ContainsAny(text, "\r\n")
}
