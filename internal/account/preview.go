package account

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
)

const sampleSize = 12

// Matches are the minions or keys that a permission reaches, among those that the person asking may view.
type Matches struct {
	Subject permit.Subject
	Total   int
	// Sample is the first few ids.
	Sample []string
}

// Rule is one permission of a role, with what it would do.
type Rule struct {
	Permission permit.Permission
	Entries    []permit.Entry
	// Matches is nil for a rule that is not about minions or keys.
	Matches *Matches
	// Unseen counts the matches that the role gives no right to view, and so cannot act on by itself.
	Unseen int
}

// Grant is one right that a user holds.
type Grant struct {
	permit.Entry
	Globs, Roles []string
	// Matches leaves out what the user cannot view, and is nil for a right that is not about minions or keys.
	Matches *Matches
}

// Preview says what each of a role's permissions would reach. It changes nothing.
func (s *Service) Preview(ctx context.Context, actor permit.Actor, texts []string) ([]Rule, error) {
	if err := actor.Require(permit.ManageRole); err != nil {
		return nil, err
	}
	permissions, err := parsePermissions(texts)
	if err != nil {
		return nil, err
	}
	role, matcher := permit.Actor{Permissions: permissions}, s.newMatcher(actor)
	rules := make([]Rule, len(permissions))
	for i, permission := range permissions {
		rules[i] = Rule{Permission: permission, Entries: permission.Entries()}
		first := rules[i].Entries[0]
		view, matched := viewRight(first.Subject)
		if !matched {
			continue
		}
		scope := permit.Actor{Permissions: permissions[i : i+1]}.Scope(first.Right)
		if rules[i].Matches, err = matcher.match(ctx, first.Subject, scope); err != nil {
			return nil, err
		}
		seen, err := matcher.match(ctx, first.Subject, append(scope, role.Scope(view)...))
		if err != nil {
			return nil, err
		}
		rules[i].Unseen = rules[i].Matches.Total - seen.Total
	}
	return rules, nil
}

// Effective lists the rights that the actor, or a user they manage, holds through all their roles. A disabled user has none.
func (s *Service) Effective(ctx context.Context, actor permit.Actor, username string) ([]Grant, error) {
	user, err := s.visibleUser(ctx, s.db, actor, username)
	if err != nil || user.Disabled {
		return nil, err
	}
	roles, err := s.rolesNamed(ctx, s.db, user.Roles)
	if err != nil {
		return nil, err
	}
	holder, matcher := permit.Actor{Permissions: permissionsOf(roles)}, s.newMatcher(actor)
	var grants []Grant
	for _, entry := range permit.Catalogue() {
		if !holder.CanSome(entry.Right) {
			continue
		}
		grant := Grant{Entry: entry}
		for _, role := range roles {
			for _, permission := range role.Permissions {
				if slices.Contains(permission.Entries(), entry) {
					grant.Globs, grant.Roles = append(grant.Globs, permission.Glob), append(grant.Roles, role.Name)
				}
			}
		}
		grant.Globs, grant.Roles = slicex.Union(grant.Globs), slices.Compact(grant.Roles)
		if view, matched := viewRight(entry.Subject); matched {
			if grant.Matches, err = matcher.match(ctx, entry.Subject, holder.Scope(entry.Right, view)); err != nil {
				return nil, err
			}
		}
		grants = append(grants, grant)
	}
	return grants, nil
}

// viewRight returns the right without which a subject is hidden, if it is minions or keys.
func viewRight(subject permit.Subject) (permit.Right, bool) {
	if subject == permit.Keys {
		return permit.ViewKey, true
	}
	return permit.ViewMinion, subject == permit.Minions
}

// FindIDs counts the minions or keys whose ids are in a scope, and returns the first so many ids.
type FindIDs func(ctx context.Context, subject permit.Subject, scope []string, limit int) (total int, first []string, err error)

// matcher asks the database once for each distinct scope.
type matcher struct {
	find   FindIDs
	viewer permit.Actor
	known  map[string]*Matches
}

func (s *Service) newMatcher(viewer permit.Actor) matcher {
	return matcher{s.findIDs, viewer, map[string]*Matches{}}
}

func (m matcher) match(ctx context.Context, subject permit.Subject, scope []string) (*Matches, error) {
	view, _ := viewRight(subject)
	scope = append(m.viewer.Scope(view), scope...)
	key := string(subject) + strings.Join(scope, "\x00")
	if m.known[key] != nil {
		return m.known[key], nil
	}
	total, sample, err := m.find(ctx, subject, scope, sampleSize)
	if err != nil {
		return nil, fmt.Errorf("match a permission: %w", err)
	}
	m.known[key] = &Matches{subject, total, sample}
	return m.known[key], nil
}
