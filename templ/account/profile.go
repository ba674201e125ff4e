// Package accountview draws signing in, users and roles.
package accountview

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/templ/ui"
)

// Profile is a user with their ways in and what they may do.
type Profile struct {
	User     account.User
	Sessions []account.Session
	Tokens   []account.Token
	Grants   []account.Grant
	Options  account.Options
}

// Secret is a password or token, shown only in the answer to the form that made it.
type Secret struct {
	Title, Value, Advice string
}

// UserPath is the path of a user's page.
func UserPath(username string) string {
	return "/settings/users/" + url.PathEscape(username)
}

func rolePath(name string) string {
	return "/settings/roles/" + url.PathEscape(name)
}

func userLook(user account.User) ui.Look {
	switch {
	case user.Disabled:
		return ui.NewLook("Disabled", ui.IconBan, ui.Quiet)
	case len(user.Roles) == 0:
		return ui.NewLook("No role", ui.IconSkipped, ui.Warn)
	case user.MustChangePassword:
		return ui.NewLook("Temporary password", ui.IconClock, ui.Warn)
	}
	return ui.NewLook("Active", ui.IconCheck, ui.Good)
}

func signInMethod(user account.User) string {
	switch {
	case !user.Local():
		return "Single sign-on"
	case user.Factor != account.FactorOff:
		return "Password and code"
	}
	return "Password"
}

// whyNotHeld says which of permissions the viewer lacks, if any.
func whyNotHeld(ctx context.Context, permissions []permit.Permission) string {
	if lacking := ui.From(ctx).Actor.Lacks(permissions); len(lacking) > 0 {
		return "You do not hold " + fault.Names(permit.Texts(lacking)) + "."
	}
	return ""
}

// whyNotManage says why the viewer cannot change a user, if they cannot. The service makes the real check.
func whyNotManage(ctx context.Context, user account.User, roles []account.Role) string {
	if err := ui.From(ctx).Actor.Require(permit.ManageUser, user.Username); err != nil {
		return err.Error()
	}
	for _, role := range roles {
		if slices.Contains(user.Roles, role.Name) && whyNotHeld(ctx, role.Permissions) != "" {
			return user.Username + " has the role " + role.Name + ", which holds permissions that you do not."
		}
	}
	return ""
}

// browserName shortens a User-Agent header to what a person recognises.
func browserName(userAgent string) string {
	first := func(marksAndNames ...string) string {
		for pair := range slices.Chunk(marksAndNames, 2) {
			if strings.Contains(userAgent, pair[0]) {
				return pair[1]
			}
		}
		return ""
	}
	browser := first("Edg/", "Edge", "Firefox/", "Firefox", "Chrome/", "Chrome", "Safari/", "Safari")
	system := first("Android", "Android", "iPhone", "iOS", "iPad", "iOS", "Windows", "Windows", "Mac OS", "macOS", "Linux", "Linux")
	switch {
	case userAgent == "":
		return "Unknown"
	case browser == "" || system == "":
		return userAgent
	}
	return browser + " on " + system
}
