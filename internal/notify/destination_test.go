package notify_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/notify"
)

func second[T any](_ T, err error) error { return err }

func TestBadDestinationsAreRefused(t *testing.T) {
	t.Parallel()
	o := openOffice(t, time.Hour)
	mail, _ := serveMail(t, notify.StartTLS)
	hook := receive(t, http.StatusOK).draft("hook", notify.Webhook)
	for says, change := range map[string]func(*notify.Draft){
		"a name":             func(d *notify.Draft) { d.Name = " " },
		"The channel":        func(d *notify.Draft) { d.Channel = "pager" },
		"The kinds":          func(d *notify.Draft) { d.Kinds = []notify.Kind{notify.Test} },
		"all of them text":   func(d *notify.Draft) { d.Secrets.Password = "a\x00" },
		"PEM certificates":   func(d *notify.Draft) { d.Settings.CA = "text" },
		"without a port":     func(d *notify.Draft) { d.Settings.Host = "127.0.0.1:25" },
		"The security":       func(d *notify.Draft) { d.Settings.Security = "maybe" },
		"The port":           func(d *notify.Draft) { d.Settings.Port = 70000 },
		"never sent without": func(d *notify.Draft) { d.Settings.Security = notify.Plain },
		"Give the password":  func(d *notify.Draft) { d.Secrets.Password = "" },
		"greeting name":      func(d *notify.Draft) { d.Settings.Greeting = "two words" },
		"ways to sign in":    func(d *notify.Draft) { d.Settings.Auth = "gssapi" },
		"must be https":      func(d *notify.Draft) { d.Settings.Auth, d.Settings.TokenURL = notify.XOAuth2, "http://example.com" },
		"recipients":         func(d *notify.Draft) { d.Settings.To = nil },
		"not a mail address": func(d *notify.Draft) { d.Settings.From = "a@example.com\r\nBcc: b@example.com" },
		"webhook's URL":      func(d *notify.Draft) { *d = hook; d.Secrets.URL = "ftp://example.com" },
		"not https":          func(d *notify.Draft) { *d = hook; d.Secrets.URL = "http://example.com" },
		"must not hold":      func(d *notify.Draft) { *d = hook; d.Secrets.URL = "https://a:b@example.com" },
		"signing secret":     func(d *notify.Draft) { *d = hook; d.Secrets.SigningSecret = "" },
	} {
		draft := mail
		change(&draft)
		if err := second(o.Create(t.Context(), o.admin, draft)); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want a refusal that says %q", err, says)
		}
	}
	saved := o.add(mail)
	if err := second(o.Create(t.Context(), o.admin, mail)); !fault.Is(err, fault.Conflict) {
		t.Errorf("a second destination of one name: %v", err)
	}

	apptest.Must(t, second(o.Update(t.Context(), o.admin, notify.Draft{Destination: saved})))
	apptest.Must(t, o.Test(t.Context(), o.admin, saved.ID))
	saved.Settings.Host = "localhost"
	if err := second(o.Update(t.Context(), o.admin, notify.Draft{Destination: saved})); !fault.Is(err, fault.Invalid) {
		t.Errorf("the stored password would go to another server: %v", err)
	}
}

func TestOnlyEditSettingsTouchesDestinationsAndAllOfItIsAudited(t *testing.T) {
	t.Parallel()
	o, ctx, viewer := openOffice(t, time.Hour), t.Context(), holding(t, "view:minion:*")
	hook := receive(t, http.StatusOK)
	saved := o.add(hook.draft("hook", notify.Slack))
	for i, err := range []error{
		second(o.List(ctx, viewer)), second(o.Get(ctx, viewer, saved.ID)), second(o.Recent(ctx, viewer)),
		second(o.Create(ctx, viewer, hook.draft("other", notify.Slack))), second(o.Update(ctx, viewer, notify.Draft{Destination: saved})),
		o.Test(ctx, viewer, saved.ID), o.Delete(ctx, viewer, saved.ID),
	} {
		if !fault.Is(err, fault.Forbidden) {
			t.Errorf("call %d: got %v", i, err)
		}
	}
	apptest.Must(t, second(o.Update(ctx, o.admin, notify.Draft{Destination: saved})))
	apptest.Must(t, o.Test(ctx, o.admin, saved.ID))
	apptest.Must(t, o.Delete(ctx, o.admin, saved.ID))
	got := apptest.Scalar[string](t, o.DB, `SELECT string_agg(replace(a.action, 'notification.', '') || ' ' || coalesce(a.outcome, b.outcome), ', ' ORDER BY a.id)
		FROM audit_log a LEFT JOIN audit_log b ON b.settles = a.id WHERE a.settles IS NULL`)
	want := "create succeeded, create refused, update refused, test refused, delete refused, update succeeded, test succeeded, delete succeeded"
	if got != want || len(hook.all()) != 1 {
		t.Errorf("after %d requests, the log has %s", len(hook.all()), got)
	}
}
