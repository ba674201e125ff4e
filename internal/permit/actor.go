package permit

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/fault"
)

// Actor is the person on whose behalf something is done. The zero Actor may do nothing.
type Actor struct {
	UserID      uuid.UUID
	Username    string
	DisplayName string
	// Via is how they signed in, and Address is from where.
	Via, Address string
	Roles        []string
	Permissions  []Permission
	// Session or Token is the credential of the request. Background work has neither.
	Session, Token uuid.UUID
	// MustChangePassword leaves a session without permissions until its user has chosen a password.
	MustChangePassword bool
	// MustEnrol does the same until they have set up the second factor that a role of theirs requires.
	MustEnrol bool
}

// System names Saltern itself in the audit log. It holds no permission.
func System() Actor {
	return Actor{Username: "saltern", Via: "system"}
}

// Digest changes whenever the actor's permissions do, or another user takes their place.
func (a Actor) Digest() string {
	sum := sha256.Sum256([]byte(a.UserID.String() + strings.Join(Texts(a.Permissions), "\x00")))
	return hex.EncodeToString(sum[:8])
}

// Can reports whether the actor holds right on id.
func (a Actor) Can(right Right, id string) bool {
	return slices.ContainsFunc(a.Permissions, func(p Permission) bool { return p.grants(right) && matches(p.Glob, p.id, id) })
}

// CanSome reports whether the actor holds right on any id at all.
func (a Actor) CanSome(right Right) bool {
	return slices.ContainsFunc(a.Permissions, func(p Permission) bool { return p.grants(right) })
}

// CanAll reports whether the actor holds right on every id.
func (a Actor) CanAll(right Right) bool {
	return slices.ContainsFunc(a.Permissions, func(p Permission) bool { return p.grants(right) && p.Glob == "*" })
}

// Require returns a Forbidden fault unless the actor holds right on every one of ids.
func (a Actor) Require(right Right, ids ...string) error {
	if !a.CanSome(right) {
		return fault.New(fault.Forbidden, "forbidden", "You need the permission %s.", right)
	}
	missing := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return a.Can(right, id) })
	if len(missing) > 0 {
		return fault.New(fault.Forbidden, "forbidden", "You need the permission %s on %s.", right, fault.Names(missing))
	}
	return nil
}

// Scope returns regular expressions that an id must all match for the actor to
// hold all of rights on it. In SQL that is `id ~ ALL(scope)`. It is empty, and
// not nil, for an actor without limits.
func (a Actor) Scope(rights ...Right) []string {
	scope := []string{}
	for _, right := range rights {
		if a.CanAll(right) {
			continue
		}
		var globs []*regexp.Regexp
		for _, permission := range a.Permissions {
			if permission.grants(right) {
				globs = append(globs, permission.id)
			}
		}
		// With no globs this matches only the empty id, which nothing has.
		scope = append(scope, anyOf(globs))
	}
	return scope
}
