package account_test

import (
	"slices"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
)

func wantPermissions(t *testing.T, actor permit.Actor, want ...string) {
	t.Helper()
	if got := permit.Texts(actor.Permissions); !slices.Equal(got, want) {
		t.Errorf("%s holds %q, want %q", actor.Via, got, want)
	}
}

func (f *fixture) tokenError(actor permit.Actor, name string, days int, permissions ...string) error {
	_, _, err := f.CreateToken(f.t.Context(), actor, account.TokenRequest{Name: name, Days: days, Permissions: permissions})
	return err
}

func TestATokenIsNeverStrongerThanItsOwner(t *testing.T) {
	f := start(t, account.Options{})
	owner := f.holder("owner", "view:minion:*", "view:key:*")
	whole, narrow := f.token(owner, "whole", 30), f.token(owner, "narrow", 30, "view:minion:web-*")
	wantPermissions(t, whole, "view:minion:*", "view:key:*")
	wantPermissions(t, narrow, "view:minion:web-*")
	f.want("not_held", f.tokenError(owner, "wide", 30, "accept:key:*"))

	must(t, f.ProvisionRole(t.Context(), "owner", "view:*:web-1*"))
	wantPermissions(t, f.now(whole), "view:*:web-1*")
	wantPermissions(t, f.now(narrow), "view:minion:web-1*")
	must(t, f.ProvisionRole(t.Context(), "owner", "view:minion:db-*"))
	wantPermissions(t, f.now(narrow))
	wantPermissions(t, f.token(narrow, "child of nothing", 1))
}

func TestATokenCannotMintAWiderOrLongerOne(t *testing.T) {
	f, ctx := start(t, account.Options{}), t.Context()
	admin := f.user("admin", "admin")
	parent := f.token(admin, "parent", 2, "view:minion:web-*", "manage_user:user:*")
	f.want("not_held", f.tokenError(parent, "wider", 1, "view:minion:*"))
	f.want("not_held", f.ResetPassword(ctx, parent, "admin", "taken over"))
	f.want("not_held", f.RevokeSessions(ctx, parent, "admin"))
	child := f.token(parent, "child", 300)
	wantPermissions(t, child, "view:minion:web-*", "manage_user:user:*")
	grandchild := f.token(child, "grandchild", 300, "view:minion:web-1")

	f.ahead.Store(int64(50 * time.Hour))
	f.wantEnded(parent, child, grandchild)
	f.ahead.Store(0)
	f.now(grandchild)
	must(t, f.RevokeToken(ctx, parent, "admin", parent.Token))
	f.wantEnded(parent, child, grandchild)
	f.want("invalid_token", f.tokenError(parent, "after the end", 1))
	f.wantAudited("token.revoke", "user:admin", audit.Succeeded, 1)
}

func TestTokensAreNamedExpiringAndStoredHashed(t *testing.T) {
	f, ctx := start(t, account.Options{}), t.Context()
	owner, other := f.user("owner", "viewer"), f.user("other", "viewer")
	token, secret, err := f.CreateToken(ctx, owner, account.TokenRequest{Name: "report", Days: 1})
	must(t, err)
	f.wantNotStored(secret[len(account.TokenPrefix):])
	if actor, err := f.Authenticate(ctx, secret); err != nil || actor.Via != "token:report" {
		t.Errorf("the token signs in by %q (%v)", actor.Via, err)
	}
	if tokens, err := f.Tokens(ctx, owner, "owner"); err != nil || len(tokens) != 1 || tokens[0].UsedAt == nil {
		t.Errorf("listed %v (%v), want one used token", tokens, err)
	}
	f.want("token_exists", f.tokenError(owner, "report", 1))
	f.want("bad_text", f.tokenError(owner, " ", 1))
	f.want("bad_expiry", f.tokenError(owner, "for ever", 0))
	f.want("bad_expiry", f.tokenError(owner, "too long", 367))
	f.want("invalid_token", errOf(f.Authenticate(ctx, secret+"A")))
	f.want("token_not_found", f.RevokeToken(ctx, other, "other", token.ID))
	f.want("forbidden", f.RevokeToken(ctx, other, "owner", token.ID))
	f.ahead.Store(int64(26 * time.Hour))
	f.want("token_expired", errOf(f.Authenticate(ctx, secret)))
}

func TestANarrowedRuleNeverReachesTheSettings(t *testing.T) {
	f := start(t, account.Options{})
	admin := f.user("admin", "admin")
	for _, rule := range []string{"*:*:web-*", "edit:*:web-*", "*:*s*:web-*"} {
		f.want("bad_permission", f.tokenError(admin, "web", 1, rule))
		f.want("bad_permission", f.CreateRole(t.Context(), admin, account.RoleDraft{Name: "web", Permissions: []string{rule}}))
	}
	if web := f.token(admin, "web", 1, "view:*:web-*", "*:patch:web-*"); web.CanSome(permit.EditSettings) || !web.Can(permit.ApplyPatch, "web-1") {
		t.Errorf("the token holds %q, want patching without settings", permit.Texts(web.Permissions))
	}
	wantPermissions(t, f.token(admin, "all", 1, "*:*"), "*:*:*")
}
