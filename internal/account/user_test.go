package account_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

func TestALocalAccountFromCreationToDisabling(t *testing.T) {
	f, ctx := start(t, account.Options{}), t.Context()
	admin := f.user("admin", "admin")
	must(t, errOf(f.CreateUser(ctx, admin, account.LocalUser{Username: "Clerk", Password: "first temporary", Roles: []string{"viewer"}})))

	clerk, elsewhere := f.signIn("cLERK", "first temporary"), f.signIn("clerk", "first temporary")
	if !clerk.MustChangePassword || clerk.CanSome(permit.ViewMinion) {
		t.Errorf("a temporary password gave %+v", clerk)
	}
	_, _, err := f.CreateToken(ctx, clerk, account.TokenRequest{Name: "early", Days: 1})
	f.want("password_change_required", err)
	f.want("wrong_password", f.ChangePassword(ctx, clerk, "a wrong guess", "their own choice"))
	f.want("same_password", f.ChangePassword(ctx, clerk, "first temporary", "first temporary"))
	f.want("bad_password", f.ChangePassword(ctx, clerk, "first temporary", "short"))
	must(t, f.ChangePassword(ctx, clerk, "first temporary", "their own choice"))
	f.wantEnded(elsewhere)
	if clerk = f.now(clerk); clerk.MustChangePassword || !clerk.CanAll(permit.ViewMinion) {
		t.Errorf("their own password gave %+v", clerk)
	}

	token := f.token(clerk, "script", 1)
	f.want("session_needed", f.ChangePassword(ctx, token, "their own choice", "another choice"))
	f.want("own_password", f.ResetPassword(ctx, admin, "admin", "second temporary"))
	must(t, f.ResetPassword(ctx, admin, "clerk", "second temporary"))
	f.wantEnded(clerk, token)
	f.want("invalid_credentials", errOf(f.SignIn(ctx, "clerk", "their own choice", account.Visitor{})))
	if clerk = f.signIn("clerk", "second temporary"); !clerk.MustChangePassword {
		t.Error("a reset password need not be changed")
	}

	must(t, errOf(f.UpdateUser(ctx, admin, "clerk", disabled(true))))
	f.want("invalid_credentials", errOf(f.SignIn(ctx, "clerk", "second temporary", account.Visitor{})))
	f.want("account_disabled", errOf(f.Actor(ctx, clerk.UserID)))
	must(t, errOf(f.UpdateUser(ctx, admin, "clerk", disabled(false))))
	f.wantEnded(clerk)
	f.signIn("clerk", "second temporary")

	for _, action := range []string{"user.create", "auth.change_password", "token.create", "user.reset_password", "user.disable", "user.enable"} {
		f.wantAudited(action, "user:Clerk", audit.Succeeded, 1)
	}
	f.wantAudited("auth.change_password", "user:Clerk", audit.Refused, 4)
	f.wantAudited("auth.login", "user:Clerk", audit.Refused, 2)
	f.want("invalid_credentials", errOf(f.SignIn(ctx, "typed in the wrong field", "", account.Visitor{})))
	f.wantNotStored("first temporary", "their own choice", "a wrong guess", "typed in the wrong field")
}

func TestBadUsersAndRolesAreRefusedByName(t *testing.T) {
	f, ctx := start(t, account.Options{}), t.Context()
	admin := f.user("admin", "admin")
	for code, users := range map[string][]account.LocalUser{
		"bad_username": {{}, {Username: "a b"}, {Username: "a\x00"}, {Username: "../x"}, {Username: strings.Repeat("a", 129)}},
		"user_exists":  {{Username: "ADMIN"}, {Username: "Saltern"}},
		"unknown_role": {{Username: "clerk", Roles: []string{"viewer", "no\x00such"}}},
		"bad_text":     {{Username: "clerk", DisplayName: "two\nlines"}},
	} {
		for _, user := range users {
			user.Password = password
			f.want(code, errOf(f.CreateUser(ctx, admin, user)))
		}
	}
	for _, text := range []string{"view", "veiw:minion:*", "view:minion:[z-a]", "edit:settings:pollers"} {
		f.want("bad_permission", f.CreateRole(ctx, admin, account.RoleDraft{Name: "team", Permissions: []string{text}}))
	}
	f.want("too_many_permissions", f.CreateRole(ctx, admin, account.RoleDraft{Name: "team", Permissions: make([]string, 201)}))
	f.want("bad_role_name", f.CreateRole(ctx, admin, account.RoleDraft{Name: "a/b"}))
	f.want("role_exists", f.CreateRole(ctx, admin, account.RoleDraft{Name: "Admin"}))
	f.want("built_in_role", f.UpdateRole(ctx, admin, account.RoleDraft{Name: "viewer"}))
	f.want("built_in_role", f.DeleteRole(ctx, admin, "admin"))
	f.want("role_not_found", f.UpdateRole(ctx, admin, account.RoleDraft{Name: "team"}))
	f.want("user_not_found", errOf(f.UpdateUser(ctx, admin, "no\x00body", disabled(true))))
}

func TestARoleAtItsLimitsStillFiltersInSQL(t *testing.T) {
	f := start(t, account.Options{})
	var permissions []string
	for i := range 200 {
		permissions = append(permissions, fmt.Sprintf("manage_user:user:*%d*%s*", i, strings.Repeat("host-", 46)))
	}
	permissions[199] = "manage_user:user:la*"
	if count, err := f.CountUsers(t.Context(), f.holder("large", permissions...), ""); count != 1 || err != nil {
		t.Errorf("counted %d users (%v), want 1", count, err)
	}
}

func TestNobodyGrantsWhatTheyDoNotHold(t *testing.T) {
	f, ctx := start(t, account.Options{}), t.Context()
	own := []string{"manage_user:user:*", "manage_role:role:*", "view:minion:web-*"}
	admin, lead := f.user("admin", "admin"), f.holder("lead", own...)
	f.holder("db", "view:minion:db-*")

	f.want("not_held", f.CreateRole(ctx, lead, account.RoleDraft{Name: "wide", Permissions: []string{"view:minion:web*"}}))
	f.want("not_held", f.UpdateRole(ctx, lead, account.RoleDraft{Name: "lead", Permissions: append(own, "apply:patch:web-*")}))
	f.want("not_held", f.UpdateRole(ctx, lead, account.RoleDraft{Name: "db"}))
	f.want("not_held", f.DeleteRole(ctx, lead, "db"))
	f.want("not_held", errOf(f.CreateUser(ctx, lead, account.LocalUser{Username: "twin", Password: password, Roles: []string{"viewer"}})))
	f.want("not_held", errOf(f.UpdateUser(ctx, lead, "lead", withRoles("lead", "admin"))))
	for _, stronger := range []string{"admin", "db"} {
		f.want("not_held", f.ResetPassword(ctx, lead, stronger, "taken over"))
		f.want("not_held", errOf(f.UpdateUser(ctx, lead, stronger, withRoles())))
		f.want("not_held", errOf(f.UpdateUser(ctx, lead, stronger, disabled(true))))
		f.want("not_held", f.RevokeSessions(ctx, lead, stronger))
	}
	f.wantAudited("user.reset_password", "user:admin", audit.Refused, 1)
	f.wantAudited("role.update", "role:lead", audit.Refused, 1)

	must(t, f.CreateRole(ctx, lead, account.RoleDraft{Name: "front", Permissions: []string{"view:minion:web-0?"}}))
	must(t, errOf(f.CreateUser(ctx, lead, account.LocalUser{Username: "junior", Password: password, Roles: []string{"front"}})))
	must(t, f.ResetPassword(ctx, lead, "junior", "a new temporary"))
	f.want("role_in_use", f.DeleteRole(ctx, lead, "front"))
	must(t, errOf(f.UpdateUser(ctx, lead, "junior", withRoles())))
	must(t, f.DeleteRole(ctx, lead, "front"))

	// lead's request was already under way when the right was taken.
	must(t, f.UpdateRole(ctx, admin, account.RoleDraft{Name: "lead", Permissions: own[:2]}))
	f.want("not_held", f.UpdateRole(ctx, lead, account.RoleDraft{Name: "lead", Permissions: own}))
}

func TestManagingUsersAndRolesIsScoped(t *testing.T) {
	f, ctx := start(t, account.Options{}), t.Context()
	lead, other := f.holder("lead", "manage_user:user:web-*", "manage_role:role:web-*"), f.user("db-1")
	f.user("web-1")
	if users, err := f.Users(ctx, lead, "", postgres.Page{}); err != nil || len(users) != 1 || users[0].Username != "web-1" {
		t.Errorf("listed %v (%v), want web-1", users, err)
	}
	f.want("user_not_found", errOf(f.Sessions(ctx, lead, "db-1")))
	f.want("user_not_found", f.ResetPassword(ctx, lead, "db-1", password))
	f.want("session_not_found", f.RevokeSession(ctx, lead, "web-1", other.Session))
	f.want("forbidden", errOf(f.CreateUser(ctx, lead, account.LocalUser{Username: "db-2", Password: password})))
	f.want("forbidden", f.CreateRole(ctx, lead, account.RoleDraft{Name: "db"}))
	f.want("forbidden", errOf(f.Tokens(ctx, other, "web-1")))
	f.want("forbidden", errOf(f.UpdateUser(ctx, other, "db-1", disabled(true))))
}

func TestTheLastAdminStays(t *testing.T) {
	f, ctx := start(t, account.Options{}), t.Context()
	var admins []permit.Actor
	for i := range 4 {
		admins = append(admins, f.user(fmt.Sprint("admin", i), "admin"))
	}
	for round := range 8 {
		_, err := f.db.Exec(ctx, "UPDATE users SET roles = '{admin}', disabled = false")
		must(t, err)
		var leaving sync.WaitGroup
		for i, admin := range admins {
			replica, update := f.replica(account.Options{}), []account.UserUpdate{disabled(true), withRoles("viewer")}[(i+round)%2]
			leaving.Go(func() {
				if _, err := replica.UpdateUser(ctx, replica.CommandLine(), admin.Username, update); err != nil {
					f.want("last_admin", err)
				}
			})
		}
		leaving.Wait()
		if left := apptest.Scalar[int](t, f.db, "SELECT count(*) FROM users WHERE roles = '{admin}' AND NOT disabled"); left != 1 {
			t.Fatalf("%d admins are left, want 1", left)
		}
	}
}

func TestNothingChangesWithoutItsAuditRecord(t *testing.T) {
	f, ctx := start(t, account.Options{}), t.Context()
	admin, clerk := f.user("admin", "admin"), f.user("clerk")
	_, err := f.db.Exec(ctx, "ALTER TABLE audit_log ADD CONSTRAINT is_full CHECK (false) NOT VALID")
	must(t, err)
	f.want("internal", errOf(f.UpdateUser(ctx, admin, "clerk", withRoles("admin"))))
	f.want("internal", errOf(f.SignIn(ctx, "clerk", password, account.Visitor{})))
	if sessions, err := f.Sessions(ctx, admin, "clerk"); err != nil || len(sessions) != 1 || len(f.now(clerk).Roles) != 0 {
		t.Errorf("an unaudited change stuck: sessions %v (%v)", sessions, err)
	}
}

func TestPasswordsAreHashedAtTheRecommendedCost(t *testing.T) {
	f := start(t, account.Options{})
	f.user("clerk", "viewer")
	if hash := apptest.Scalar[string](t, f.db, "SELECT password_hash FROM users"); !strings.HasPrefix(hash, "$argon2id$v=19$m=19456,t=2,p=1$") {
		t.Errorf("the hash is %s", hash)
	}
}
