package report_test

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/wneessen/go-mail"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/notify/notifytest"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/internal/schedule"
)

// opened returns a mail's text, and its attachment's name and content.
func opened(t *testing.T, letter notifytest.Mail) (text, name, content string) {
	t.Helper()
	message, err := mail.EMLToMsgFromReader(bytes.NewReader(letter.Raw))
	apptest.Must(t, err)
	body, err := message.GetParts()[0].GetContent()
	apptest.Must(t, err)
	var file strings.Builder
	for _, attachment := range message.GetAttachments() {
		name = attachment.Name
		_, err = attachment.Writer(&file)
		apptest.Must(t, err)
	}
	return string(body), name, file.String()
}

func TestScheduledReports(t *testing.T) {
	t.Parallel()
	ctx, sink := t.Context(), notifytest.NewSink(t)
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1", "db-1")})
	env.Stop()
	admin := env.User(t, permit.Admin)
	grant := func(permissions ...string) permit.Actor {
		apptest.Must(t, env.Accounts.ProvisionRole(ctx, "reporter", permissions...))
		owner, err := env.Accounts.Provision(ctx, account.LocalUser{Username: "reporter", Password: apptest.Password, Roles: []string{"reporter"}})
		apptest.Must(t, err)
		return owner
	}
	owner := grant("edit:settings:*", "view:compliance:*", "view:minion:*")
	destination, err := env.Notify.Create(ctx, admin, notify.Draft{Destination: notify.Destination{Name: "Relay", Channel: notify.Mail, Settings: sink.Settings}})
	apptest.Must(t, err)
	both, err := env.Groups.Create(ctx, admin, group.Draft{Name: "Both", MinionIDs: []string{"web-1", "db-1"}})
	apptest.Must(t, err)
	draft := report.Draft{Name: "Weekly", GroupID: both.ID, Cadence: report.Weekly, Format: report.HostsCSV, Recipients: []string{"Zoë <zoe@example.com>"}, DestinationID: destination.ID}
	id, err := env.Reports.Create(ctx, owner, draft)
	apptest.Must(t, err)
	current := func() report.Schedule {
		r, err := env.Reports.Schedule(ctx, admin, id)
		apptest.Must(t, err)
		return r
	}
	// step has several callers send what is due at once, and returns the schedule if that makes so many mails in all.
	step := func(t *testing.T, mails int) report.Schedule {
		t.Helper()
		apptest.Must(t, env.Compliance.JudgeQueued(ctx))
		var callers sync.WaitGroup
		for range 3 {
			callers.Go(func() {
				if _, err := env.Reports.SendDue(ctx); err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
		if got := len(sink.Taken()); got != mails {
			t.Fatalf("%d mails, want %d: %+v", got, mails, current())
		}
		return current()
	}
	untilDue := func() { env.Advance(current().NextAt.Sub(env.Now()) + time.Second) }

	t.Run("bad ones are refused", func(t *testing.T) {
		for says, spoil := range map[string]func(*report.Draft){
			"already": func(*report.Draft) {}, "name of": func(d *report.Draft) { d.Name = " " }, "weekly or": func(d *report.Draft) { d.Cadence = "daily" },
			"formats": func(d *report.Draft) { d.Format = "pdf" }, "recipients": func(d *report.Draft) { d.Recipients = nil }, "group": func(d *report.Draft) { d.GroupID = 99 },
			"not a mail address": func(d *report.Draft) { d.Recipients = []string{"a@example.com\r\nBcc: b@example.com"} },
			"mail destination":   func(d *report.Draft) { d.DestinationID = uuid.New() },
		} {
			spoilt := draft
			spoil(&spoilt)
			if _, err := env.Reports.Create(ctx, admin, spoilt); err == nil || !strings.Contains(fault.From(err).Message, says) {
				t.Errorf("want %q, got %v", says, err)
			}
		}
		for _, actor := range []permit.Actor{env.User(t, "manager"), env.Limited(t, "edit:settings:*", "view:compliance:web-*")} {
			if _, err := env.Reports.Create(ctx, actor, draft); !fault.Is(err, fault.Forbidden) {
				t.Errorf("%v: %v", actor.Permissions, err)
			}
		}
	})

	t.Run("it is sent once", func(t *testing.T) {
		first := step(t, 0)
		untilDue()
		if r := step(t, 1); r.LastOutcome != report.Sent || r.NextDay != first.NextDay.Add(7) || first.NextAt.Weekday() != time.Monday {
			t.Errorf("%+v came of %+v", r, first)
		}
		letter := step(t, 1)
		text, name, content := opened(t, sink.Taken()[0])
		if !slices.Equal(sink.Taken()[0].To, []string{"zoe@example.com"}) || name != "compliance-both-"+string(first.NextDay)+"-hosts.csv" ||
			!strings.Contains(content, "db-1") || !strings.Contains(text, "Audit head") {
			t.Errorf("%+v sent %q with %s: %q", letter, text, name, content)
		}
		if audited := apptest.Scalar[int](t, env.DB, "SELECT count(*) FROM audit_log WHERE action = 'report.send' AND settles IS NULL AND username = 'reporter'"); audited != 1 {
			t.Errorf("%d sendings are audited", audited)
		}
	})

	t.Run("only a refusal for now is tried again", func(t *testing.T) {
		day := current().NextDay
		sink.Refusal.Store(451)
		untilDue()
		if r := step(t, 1); r.LastOutcome != report.Failed || r.NextDay != day || r.Attempts != 1 || !strings.Contains(r.LastMessage, "tried again") {
			t.Errorf("after a 451: %+v", r)
		}
		sink.Refusal.Store(554)
		untilDue()
		if r := step(t, 1); r.LastOutcome != report.Failed || r.NextDay != day.Add(7) || !strings.Contains(r.LastMessage, "554") {
			t.Errorf("after a 554: %+v", r)
		}
		sink.Refusal.Store(0)
	})

	t.Run("it has the owner's present permissions, whoever sends it", func(t *testing.T) {
		grant("edit:settings:*", "view:compliance:web-*", "view:minion:*")
		day := current().NextDay
		_, err := env.Reports.SendNow(ctx, admin, id)
		apptest.Must(t, err)
		if text, _, content := opened(t, sink.Taken()[1]); strings.Contains(content, "db-1") || !strings.Contains(content, "web-1") ||
			!strings.Contains(text, "part of the fleet") || step(t, 2).NextDay != day {
			t.Errorf("sent %q with %q", text, content)
		}
	})

	t.Run("a file that is too large is left out, and both ends are told", func(t *testing.T) {
		limit := env.Notify.MaxAttachment
		env.Notify.MaxAttachment = 100
		_, err := env.Reports.SendNow(ctx, admin, id)
		env.Notify.MaxAttachment = limit
		if text, name, _ := opened(t, sink.Taken()[2]); !fault.Is(err, fault.TooLarge) || name != "" || !strings.Contains(text, "not attached") || step(t, 3).LastOutcome != report.TooLarge {
			t.Errorf("%v; sent %q with %q", err, text, name)
		}
	})

	t.Run("it stops and says why", func(t *testing.T) {
		stops := func(says string) {
			t.Helper()
			untilDue()
			if r := step(t, 3); !strings.Contains(r.StopReason, says) {
				t.Errorf("want %q, got %+v", says, r)
			}
			if _, err := env.Reports.SendNow(ctx, admin, id); !fault.Is(err, fault.Conflict) {
				t.Errorf("sending it now: %v", err)
			}
			apptest.Must(t, env.Reports.Update(ctx, admin, id, draft))
		}
		grant("edit:settings:*")
		stops("reporter, no longer holds")
		apptest.Must(t, env.Groups.Delete(ctx, admin, both.ID))
		draft.GroupID = 0
		stops("Both was deleted")
		apptest.Must(t, report.StopAfterRestore(ctx, env.DB))
		stops("restored")
	})

	t.Run("the background work of two replicas sends it once", func(t *testing.T) {
		untilDue()
		apptest.Must(t, env.Compliance.JudgeQueued(ctx))
		apptest.Must(t, schedule.Wake(ctx, env.DB, "report.send", ""))
		env.Run(t)
		env.Replica(t)
		apptest.Eventually(t, "the report", func() bool { return current().LastOutcome == report.Sent })
		step(t, 4)
		apptest.Must(t, env.Notify.Delete(ctx, admin, destination.ID, "Weekly"))
		if r := step(t, 4); !strings.Contains(r.StopReason, "destination was deleted") {
			t.Errorf("without its destination: %+v", r)
		}
	})
}
