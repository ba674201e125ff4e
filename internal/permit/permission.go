// Package permit says who is acting and what they may touch. It does no I/O.
package permit

import (
	"fmt"
	"regexp"
	"strings"
)

// Right is a verb on a type of resource.
type Right struct {
	Verb, Resource string
}

func (r Right) String() string { return r.Verb + ":" + r.Resource }

// The rights that Saltern checks.
var (
	ViewMinion       = Right{"view", "minion"}
	ViewKey          = Right{"view", "key"}
	ViewJob          = Right{"view", "job"}
	ViewInventory    = Right{"view", "inventory"}
	ViewRollout      = Right{"view", "rollout"}
	ViewCompliance   = Right{"view", "compliance"}
	ViewAudit        = Right{"view", "audit"}
	AcceptKey        = Right{"accept", "key"}
	RejectKey        = Right{"reject", "key"}
	DeleteKey        = Right{"delete", "key"}
	CollectInventory = Right{"collect", "inventory"}
	PlanPatch        = Right{"plan", "patch"}
	ApplyPatch       = Right{"apply", "patch"}
	RebootPatch      = Right{"reboot", "patch"}
	DowngradePatch   = Right{"downgrade", "patch"}
	ApprovePatch     = Right{"approve", "patch"}
	OverridePatch    = Right{"override", "patch"}
	ExemptCompliance = Right{"exempt", "compliance"}
	ExecuteSalt      = Right{"execute", "salt"}
	ExecuteRaw       = Right{"execute", "raw"}
	RevealOutput     = Right{"reveal", "output"}
	KillJob          = Right{"kill", "job"}
	ManageUser       = Right{"manage_user", "user"}
	ManageRole       = Right{"manage_role", "role"}
	EditSettings     = Right{"edit", "settings"}
)

// Permission grants rights on the ids that match a glob. It is written
// verb:resource:glob, and each part is a case-sensitive shell glob.
type Permission struct {
	Verb, Resource, Glob string

	verb, resource, id *regexp.Regexp
}

// Parse reads a permission such as "view:minion:web-*". "view:*" is short for "view:*:*".
func Parse(text string) (Permission, error) {
	parts := strings.SplitN(text, ":", 3)
	if len(parts) == 2 && parts[1] == "*" {
		parts = append(parts, "*")
	}
	if len(parts) != 3 || parts[0] == "" || parts[1] == "" || parts[2] == "" {
		return Permission{}, fmt.Errorf("%q is not verb:resource:glob, such as view:minion:web-*", text)
	}
	var compiled [3]*regexp.Regexp
	for i, part := range parts {
		var err error
		if compiled[i], err = compileGlob(part); err != nil {
			return Permission{}, fmt.Errorf("%q: %w", text, err)
		}
	}
	return Permission{parts[0], parts[1], parts[2], compiled[0], compiled[1], compiled[2]}, nil
}

func (p Permission) String() string { return p.Verb + ":" + p.Resource + ":" + p.Glob }

// Texts writes permissions as Parse reads them. It never returns nil.
func Texts(permissions []Permission) []string {
	texts := make([]string, len(permissions))
	for i, permission := range permissions {
		texts[i] = permission.String()
	}
	return texts
}

// ResourceGlob is the part after the verb, as the JSON API shows it.
func (p Permission) ResourceGlob() string {
	if p.Resource == "*" && p.Glob == "*" {
		return "*"
	}
	return p.Resource + ":" + p.Glob
}

func (p Permission) grants(right Right) bool {
	return matches(p.Verb, p.verb, right.Verb) && matches(p.Resource, p.resource, right.Resource)
}

// matches settles the usual globs without their regular expression, as a page checks rights for every row.
func matches(glob string, compiled *regexp.Regexp, text string) bool {
	switch {
	case glob == "*":
		return true
	case strings.IndexByte(glob, '*') < 0 && strings.IndexByte(glob, '?') < 0 && strings.IndexByte(glob, '[') < 0:
		return glob == text
	}
	return compiled.MatchString(text)
}
