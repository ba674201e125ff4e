package account_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/account/accounttest"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
)

type (
	person = accounttest.Person
	claims = accounttest.Claims
)

// redirectURL is only ever read, never opened.
const redirectURL = "https://saltern.invalid/login/sso/callback"

type ssoFixture struct {
	*fixture
	provider accounttest.Provider
}

func startSSO(t *testing.T, adjust func(*account.ProviderConfig)) ssoFixture {
	t.Helper()
	provider := accounttest.StartProvider(t)
	return ssoFixture{start(t, account.Options{Provider: provider.Client(t, redirectURL, adjust)}), provider}
}

func (f ssoFixture) begin(who person) (account.Challenge, url.Values) {
	f.t.Helper()
	address, challenge, err := f.Options().Provider.Begin(f.t.Context())
	must(f.t, err)
	return challenge, f.provider.Visit(f.t, address, who).Query()
}

func (f ssoFixture) arrive(who person) (permit.Actor, error) {
	f.t.Helper()
	challenge, reply := f.begin(who)
	return f.CompleteSSO(f.t.Context(), challenge, reply, account.Visitor{})
}

func (f ssoFixture) admit(who person, roles ...string) permit.Actor {
	f.t.Helper()
	actor, err := f.arrive(who)
	if err != nil || actor.Via != "sso" || !slices.Equal(actor.Roles, roles) {
		f.t.Fatalf("%s has the roles %v by %q (%v), want %v", who.Subject, actor.Roles, actor.Via, err, roles)
	}
	return actor
}

func TestGroupsMapToRolesAtEachSignIn(t *testing.T) {
	f, ctx := startSSO(t, nil), t.Context()
	admin := f.user("admin", "admin")
	first := f.admit(accounttest.Member("clerk", "viewers", "operators", "unmapped"), "viewer", "operator")
	token := f.token(first, "script", 1)
	if second := f.admit(accounttest.Member("clerk", "viewers"), "viewer"); second.UserID != first.UserID || f.now(first).CanSome(permit.ApplyPatch) || f.now(token).CanSome(permit.ApplyPatch) {
		t.Error("the earlier session or token kept the role that the provider took away")
	}
	f.want("sso_user", errOf(f.UpdateUser(ctx, admin, "clerk", withRoles("admin"))))
	f.want("sso_user", f.ResetPassword(ctx, admin, "clerk", password))
	f.want("invalid_credentials", f.try("clerk", "", ""))

	f.want("no_role", errOf(f.arrive(accounttest.Member("clerk", "Viewers", "admin"))))
	f.wantEnded(first, token)
	f.want("no_role", errOf(f.arrive(accounttest.Member("stranger"))))
	f.want("user_not_found", errOf(f.User(ctx, admin, "stranger")))

	must(t, errOf(f.UpdateUser(ctx, admin, "clerk", disabled(true))))
	f.want("account_disabled", errOf(f.arrive(accounttest.Member("clerk"))))
	f.want("account_disabled", errOf(f.arrive(accounttest.Member("clerk", "viewers"))))
	f.wantAudited("auth.login", "user:clerk", audit.Succeeded, 2)
	f.wantAudited("auth.login", "user:stranger", audit.Refused, 1)
	f.wantAudited("user.update", "user:clerk", audit.Succeeded, 3)
}

func TestPeopleAreKnownByIssuerAndSubjectAlone(t *testing.T) {
	f := startSSO(t, nil)
	local, viewers := f.user("boss@example.com", "admin"), []string{"viewers"}
	seen := []string{local.Username}
	for _, who := range []person{
		{Subject: "entra-without-an-address", Token: claims{"groups": viewers}},
		{Subject: "entra-never-verifies", Token: claims{"groups": viewers, "email": "boss@example.com"}},
		{Subject: "authentik", Token: claims{"groups": viewers, "email": "boss@example.com", "email_verified": false}},
		{Subject: "verified", Token: claims{"groups": viewers, "preferred_username": "BOSS@example.com", "email_verified": true}},
		{Subject: "auth0|odd", Token: claims{"groups": viewers, "preferred_username": "<b> \x00", "name": "a\x00b", "email": 7}},
	} {
		actor := f.admit(who, "viewer")
		if name := strings.ToLower(actor.Username); slices.Contains(seen, name) {
			t.Errorf("%s was linked to the account %s", who.Subject, name)
		}
		seen = append(seen, strings.ToLower(actor.Username))
		if who.Token["email"] = "renamed@example.com"; f.admit(who, "viewer").UserID != actor.UserID {
			t.Errorf("a new address made %s a new user", who.Subject)
		}
	}
	elsewhere := accounttest.StartProvider(t)
	before := f.admit(accounttest.Member("clerk", "viewers"), "viewer")
	f.Service, f.provider = f.replica(account.Options{Provider: elsewhere.Client(t, redirectURL, nil)}), elsewhere
	if f.admit(accounttest.Member("clerk", "viewers"), "viewer").UserID == before.UserID {
		t.Error("the same subject at another issuer got the same account")
	}
}

func TestAGroupListThatWasLeftOutGrantsNothingAndSaysWhy(t *testing.T) {
	f := startSSO(t, nil)
	earlier := f.admit(accounttest.Member("busy", "admins"), "admin")
	_, err := f.arrive(person{Subject: "id-of-busy", Token: claims{"_claim_names": claims{"groups": "src1"},
		"_claim_sources": claims{"src1": claims{"endpoint": f.provider.UserinfoEndpoint()}}}, Info: claims{"groups": []string{"admins"}}})
	f.want("groups_left_out", err)
	if err != nil && (!strings.Contains(err.Error(), "app roles") || !strings.Contains(err.Error(), "filter the claim")) {
		t.Errorf("%q does not say what to do", err)
	}
	f.wantEnded(earlier)
}

func TestTheClaimMayBeNestedSingleOrOnlyInTheUserInfo(t *testing.T) {
	f := startSSO(t, func(config *account.ProviderConfig) {
		config.GroupsClaim, config.Groups["missing"] = "realm_access.roles", []string{"lost"}
	})
	f.admit(person{Subject: "nested", Token: claims{"realm_access": claims{"roles": []any{3, "viewers"}}, "groups": "admins"}}, "viewer")
	f.admit(person{Subject: "dotted", Token: claims{"realm_access.roles": "operators"}}, "operator")
	f.admit(person{Subject: "info", Info: claims{"realm_access.roles": []string{"viewers"}}}, "viewer")
	f.want("sso_failed", errOf(f.arrive(person{Subject: "mixed-up", Info: claims{"sub": "another", "realm_access.roles": "admins"}})))
	f.want("no_role", errOf(f.arrive(person{Subject: "silent"})))
	f.want("no_role", errOf(f.arrive(person{Subject: "lost", Token: claims{"realm_access.roles": "lost"}})))
}

func TestAnAnswerThatFailsAnyCheckSignsNobodyIn(t *testing.T) {
	f, ctx := startSSO(t, nil), t.Context()
	for name, value := range (claims{"nonce": "another", "aud": "another", "iss": "https://other.invalid", "exp": 1, "sub": ""}) {
		who := accounttest.Member("clerk", "admins")
		who.Token[name] = value
		f.want("sso_failed", errOf(f.arrive(who)))
	}
	for _, spoil := range []func(*account.Challenge, url.Values){
		func(c *account.Challenge, _ url.Values) { c.State = "another" },
		func(c *account.Challenge, _ url.Values) { c.Verifier = strings.Repeat("a", 43) },
		func(c *account.Challenge, reply url.Values) { c.State = ""; reply.Del("state") },
		func(_ *account.Challenge, reply url.Values) { reply.Set("error", "access_denied") },
	} {
		challenge, reply := f.begin(accounttest.Member("clerk", "admins"))
		spoil(&challenge, reply)
		f.want("sso_failed", errOf(f.CompleteSSO(ctx, challenge, reply, account.Visitor{})))
	}
	f.Service = f.replica(account.Options{Provider: f.provider.Client(t, redirectURL, func(config *account.ProviderConfig) { config.ClientSecret = "an-old-secret" })})
	f.want("sso_failed", errOf(f.arrive(accounttest.Member("clerk", "admins"))))
	f.wantNotStored("an-old-secret")
	f.wantAudited("auth.login", "user:(unknown)", audit.Refused, 10)
	if users := apptest.Scalar[int](t, f.db, "SELECT count(*) FROM users"); users != 0 {
		t.Errorf("%d users were made", users)
	}
}

func TestFailedCallbacksCannotFillTheAuditLogOrLockAnyoneOut(t *testing.T) {
	f := startSSO(t, nil)
	for i := range 110 {
		if _, err := f.CompleteSSO(t.Context(), account.Challenge{}, url.Values{}, account.Visitor{Address: fmt.Sprint("192.0.2.", i)}); err == nil || !strings.Contains(err.Error(), "Start again") {
			t.Fatalf("got %v, want the cause", err)
		}
	}
	f.ahead.Store(int64(23 * time.Hour))
	f.want("sso_failed", errOf(f.CompleteSSO(t.Context(), account.Challenge{}, url.Values{}, account.Visitor{})))
	f.wantAudited("auth.login", "user:(unknown)", audit.Refused, 100)
	// Someone whom only the provider knows is a stranger too.
	f.want("no_role", errOf(f.arrive(accounttest.Member("stranger"))))
	f.wantAudited("auth.login", "user:stranger", audit.Refused, 0)
	f.admit(accounttest.Member("clerk", "viewers"), "viewer")
	f.user("local", "viewer")
	_, err := f.SignIn(t.Context(), "local", password, account.Visitor{})
	must(t, err)
}

func TestSwitchingPasswordsOff(t *testing.T) {
	f, ctx := startSSO(t, nil), t.Context()
	local := f.user("admin", "admin")
	f.Service = f.replica(account.Options{Provider: f.Options().Provider, NoPasswords: true})
	f.wantEnded(local)
	f.want("passwords_off", f.try("admin", password, ""))
	chief := f.admit(accounttest.Member("chief", "admins"), "admin")
	f.want("passwords_off", errOf(f.CreateUser(ctx, chief, account.LocalUser{Username: "clerk", Password: password})))
	// The local admin cannot sign in, so does not count.
	f.want("last_admin", errOf(f.UpdateUser(ctx, chief, "chief", disabled(true))))
}
