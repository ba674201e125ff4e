package changecheck_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/changecheck"
	"github.com/saltern/saltern/internal/changecheck/changechecktest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type bench struct {
	*apptest.Env
	desk  *changechecktest.Desk
	admin permit.Actor
}

func start(t *testing.T) bench {
	t.Helper()
	env := apptest.Start(t, apptest.Options{})
	return bench{env, changechecktest.NewDesk(t), env.User(t, permit.Admin)}
}

// set saves the desk's own check, as change leaves it.
func (b bench) set(t *testing.T, change func(*changecheck.Draft)) error {
	t.Helper()
	draft := b.desk.Draft()
	change(&draft)
	return b.Changes.Set(t.Context(), b.admin, draft)
}

func (b bench) want(t *testing.T, reference string, answer changecheck.Answer, words string) {
	t.Helper()
	got, err := b.Changes.Ask(t.Context(), reference)
	if err != nil || got.Answer != answer || !strings.Contains(got.Words, words) || strings.Contains(got.Words, changechecktest.Secret) {
		t.Errorf("%q: got %+v and %v, want %s with %q", reference, got, err, answer, words)
	}
}

func asIs(*changecheck.Draft) {}

func TestTheRecipesTellApprovedChangesFromOthers(t *testing.T) {
	t.Parallel()
	b := start(t)
	states := map[string][2]string{"ServiceNow": {"-2", "-3"}, "Jira": {"Implementing", "Review"}}
	for _, recipe := range changecheck.Recipes() {
		apptest.Must(t, b.set(t, func(d *changecheck.Draft) {
			d.URL, d.Conditions = b.desk.URL+strings.TrimPrefix(strings.ToLower(recipe.URL), "https://"+recipe.Host()), recipe.Conditions
		}))
		b.desk.Set("CHG-1", states[recipe.Name][0])
		b.desk.Set("CHG-2", states[recipe.Name][1])
		b.want(t, "CHG-1", changecheck.Yes, "CHG-1 has a yes")
		b.want(t, "CHG-2", changecheck.No, fmt.Sprintf("is %q, not ", states[recipe.Name][1]))
		b.want(t, "CHG-3", changecheck.No, "has no yes")

		// Whatever a reference holds, it arrives as one value.
		for _, odd := range []string{"CHG-1&x=1", "CHG-1?x", "CHG-1#x", "CHG-1^ORactive=true", "x/y z+%41é"} {
			b.want(t, odd, changecheck.No, "has no yes")
			b.desk.Set(odd, states[recipe.Name][0])
			b.want(t, odd, changecheck.Yes, "has a yes")
			b.desk.Set(odd, "")
		}
		b.want(t, "x/../CHG-1", changecheck.No, "is not sent")
	}
}

func TestOnlyAWholeAnswerThatMeetsTheConditionsIsYes(t *testing.T) {
	t.Parallel()
	b := start(t)
	apptest.Must(t, b.set(t, func(d *changecheck.Draft) {
		d.Conditions = []changecheck.Condition{{Field: "a.0.ok", Values: []string{"true", "12"}}}
	}))
	const yes = `{"a": [{"ok": true}]}`
	for _, c := range []struct {
		status int
		body   string
		answer changecheck.Answer
		words  string
	}{
		{200, yes, changecheck.Yes, ""},
		{200, `{"a": [{"ok": 12}]}`, changecheck.Yes, ""},
		{200, `{"a": [{"ok": false}]}`, changecheck.No, `a.0.ok is "false", not true or 12`},
		{200, `{"a": [{"ok": "` + changechecktest.Secret + `"}]}`, changecheck.No, "a.0.ok is not true"},
		{200, `{"a": [{"ok": null}]}`, changecheck.No, "has no a.0.ok"},
		{200, `{"a": [{"ok": [true]}]}`, changecheck.No, "has no a.0.ok"},
		{200, `{"a": []}`, changecheck.No, "has no a.0.ok"},
		{200, `{"a": true}`, changecheck.No, "has no a.0.ok"},
		{200, "<html>Sign in</html>", changecheck.No, "not JSON"},
		{200, yes + "x", changecheck.No, "not JSON"},
		{200, yes + strings.Repeat(" ", 1<<20), changecheck.No, "longer than"},
		{202, yes, changecheck.No, "202"},
		{302, yes, changecheck.No, "redirects are not followed"},
		{403, yes, changecheck.No, "Check the account"},
		{429, yes, changecheck.NoAnswer, "429"},
		{502, yes, changecheck.NoAnswer, "502"},
	} {
		b.desk.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("Location", b.desk.URL)
			w.WriteHeader(c.status)
			_, _ = fmt.Fprint(w, c.body)
			return true
		})
		b.want(t, "CHG-1", c.answer, c.words)
	}
	b.desk.Intercept(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
	b.want(t, "CHG-1", changecheck.NoAnswer, "broke off")
}

func TestAnUnknownCertificateGetsNoRequest(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.want(t, "CHG-1", changecheck.NotAsked, "")
	apptest.Must(t, b.set(t, func(d *changecheck.Draft) { d.CA = "" }))
	if b.want(t, "CHG-1", changecheck.NoAnswer, "unknown authority"); b.desk.Calls.Load() > 0 {
		t.Error("the secret was sent")
	}
}

func TestTheSecretIsSealedAndGoesOnlyWhereItWasMeantTo(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.desk.Set("CHG-1", "Approved")
	apptest.Must(t, b.set(t, asIs))
	apptest.Must(t, b.set(t, func(d *changecheck.Draft) { d.Secret = "" }))
	b.want(t, "CHG-1", changecheck.Yes, "")
	if apptest.Scalar[bool](t, b.DB, "SELECT EXISTS (SELECT FROM settings s WHERE strpos(s::text, $1) > 0) OR EXISTS (SELECT FROM audit_log a WHERE strpos(a::text, $1) > 0)", changechecktest.Secret) {
		t.Error("the database holds the secret in clear")
	}
	if err := b.set(t, func(d *changecheck.Draft) { d.Secret, d.URL = "", "https://other.invalid/{reference}" }); !fault.Is(err, fault.Invalid) {
		t.Errorf("keeping the secret for another host: %v", err)
	}

	otherKey := apptest.SecretKey(t, "another")
	got, err := changecheck.NewService(b.DB, b.Audit, otherKey).Ask(t.Context(), "CHG-1")
	if unreadable, _ := changecheck.Unreadable(t.Context(), b.DB, otherKey); err != nil || got.Allows() || !unreadable {
		t.Errorf("under another key: %+v, %v", got, err)
	}

	for header, want := range map[string][2]string{"": {"Authorization", "Bearer " + changechecktest.Secret}, "X-Api-Key": {"X-Api-Key", changechecktest.Secret}} {
		apptest.Must(t, b.set(t, func(d *changecheck.Draft) { d.Username, d.Header = "", header }))
		b.desk.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			_, _ = fmt.Fprintf(w, `{"fields": {"status": {"name": %q}}}`, map[bool]string{true: "approved"}[r.Header.Get(want[0]) == want[1]])
			return true
		})
		b.want(t, "CHG-1", changecheck.Yes, "")
	}
}

func TestBadSettingsAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	b := start(t)
	for words, change := range map[string]func(*changecheck.Draft){
		"starts with https://":      func(d *changecheck.Draft) { d.URL = "http://desk.invalid/{reference}" },
		"only in its path or query": func(d *changecheck.Draft) { d.URL = "https://{reference}.invalid/" },
		"Put {reference} in":        func(d *changecheck.Draft) { d.URL = "https://desk.invalid/" },
		"not in the URL":            func(d *changecheck.Draft) { d.URL = "https://me:pw@desk.invalid/{reference}" },
		"at least one condition":    func(d *changecheck.Draft) { d.Conditions = nil },
		"an empty value":            func(d *changecheck.Draft) { d.Conditions[0].Values = []string{"ok", " "} },
		"is not a field":            func(d *changecheck.Draft) { d.Conditions[0].Field = "a..b" },
		"must be PEM":               func(d *changecheck.Draft) { d.CA = "nonsense" },
		"not both":                  func(d *changecheck.Draft) { d.Header = "X-Key" },
		"Give the secret":           func(d *changecheck.Draft) { d.Secret = "" },
		"The secret is one line":    func(d *changecheck.Draft) { d.Secret = "a\nb" },
	} {
		if err := b.set(t, change); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
