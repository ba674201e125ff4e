package account

import (
	"slices"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
)

const (
	maxPermissions      = 200
	maxPermissionLength = 256
)

func parseStored(texts []string) (permissions []permit.Permission, err error) {
	permissions = make([]permit.Permission, len(texts))
	for i, text := range texts {
		if permissions[i], err = permit.Parse(text); err != nil {
			return nil, err
		}
	}
	return permissions, nil
}

// parsePermissions reads what someone typed, and refuses a rule that could never apply or is wider than it reads.
func parsePermissions(texts []string) ([]permit.Permission, error) {
	if len(texts) > maxPermissions {
		return nil, fault.New(fault.Invalid, "too_many_permissions", "A role or token has at most %d permissions.", maxPermissions)
	}
	for _, text := range texts {
		if err := checkText("A permission", text, 1, maxPermissionLength); err != nil {
			return nil, err
		}
	}
	permissions, err := parseStored(texts)
	if err != nil {
		return nil, fault.New(fault.Invalid, "bad_permission", "%v.", err)
	}
	for _, permission := range permissions {
		entries := permission.Entries()
		if len(entries) == 0 {
			return nil, fault.New(fault.Invalid, "bad_permission", "%q grants nothing: there is no right %s:%s.", permission, permission.Verb, permission.Resource)
		}
		if len(entries) == 1 && entries[0].Subject == permit.Everything && permission.Glob != "*" {
			return nil, fault.New(fault.Invalid, "bad_permission", "%q cannot be narrowed by a glob: write %s:*.", permission, entries[0].Right)
		}
		// Settings bind the whole fleet, so no glob could hold this right back.
		if permission.Glob != "*" && slices.ContainsFunc(entries, func(entry permit.Entry) bool { return entry.Right == permit.EditSettings }) {
			return nil, fault.New(fault.Invalid, "bad_permission", "%q includes %s, which a glob cannot narrow. Name the verbs or resources instead, such as view:*:%s and *:patch:%[3]s.",
				permission, permit.EditSettings, permission.Glob)
		}
	}
	return permit.Distinct(permissions), nil
}
