package report_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/notify/notifytest"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/report"
)

func TestARefusedAddressCostsNobodyElseTheReport(t *testing.T) {
	t.Parallel()
	ctx, sink := t.Context(), notifytest.NewSink(t)
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1")})
	env.Stop()
	apptest.Must(t, env.Compliance.JudgeQueued(ctx))
	admin := env.User(t, permit.Admin)
	relay, err := env.Notify.Create(ctx, admin, notify.Draft{Destination: notify.Destination{Name: "Relay", Channel: notify.Mail, Kinds: []notify.Kind{notify.ReportFailed}, Settings: sink.Settings}})
	apptest.Must(t, err)
	draft := report.Draft{Name: "Weekly", Cadence: report.Weekly, Format: report.HostsCSV, Recipients: []string{"a@x, typo@x; busy@x"}, DestinationID: relay.ID}
	id, err := env.Reports.Create(ctx, admin, draft)
	apptest.Must(t, err)
	current := func() report.Schedule {
		r, err := env.Reports.Schedule(ctx, admin, id)
		apptest.Must(t, err)
		return r
	}
	seen := 0
	// want checks whom mail has gone to since it was last called, and who still lacks a report.
	want := func(mailed, lacking string) report.Schedule {
		t.Helper()
		r, all := current(), sink.Recipients()
		var missed []string
		for _, m := range r.Missed {
			missed = append(missed, m.Recipients...)
		}
		if !slices.Equal(all[seen:], strings.Fields(mailed)) || !slices.Equal(missed, strings.Fields(lacking)) {
			t.Fatalf("mailed %v and missed %v, want %q and %q: %+v", all[seen:], missed, mailed, lacking, r)
		}
		seen = len(all)
		return r
	}
	sendDue := func() {
		env.Advance(current().NextAt.Sub(env.Now()) + time.Second)
		apptest.Must(t, env.Compliance.JudgeQueued(ctx))
		_, err := env.Reports.SendDue(ctx)
		apptest.Must(t, err)
	}
	readdress := func(recipients string) {
		draft.Recipients = []string{recipients}
		apptest.Must(t, env.Reports.Update(ctx, admin, id, draft))
	}

	day := current().NextDay
	sink.Refuse("typo@x", 550)
	sink.Refuse("busy@x", 450)
	sendDue()
	if r := want("a@x", "typo@x busy@x"); r.LastOutcome != report.Partial || !strings.Contains(r.LastMessage, "went to 1 of 3 recipients, as 127.0.0.1 refused typo@x (550") {
		t.Errorf("got %+v", r)
	}
	sendDue()
	want("", "typo@x busy@x")
	sink.Refuse("busy@x", 0)
	sendDue()
	if r := want("busy@x", "typo@x"); r.NextDay != day.Add(7) || r.RetryAt != nil {
		t.Errorf("an address that is refused for good is tried again: %+v", r)
	}
	if notices := apptest.Scalar[int](t, env.DB, "SELECT count(*) FROM notify_deliveries WHERE kind = 'report_failed' AND body LIKE '%typo@x%'"); notices != 2 {
		t.Errorf("%d notices, want one for the first attempt and one for the last", notices)
	}

	readdress("a@x, fixed@x, busy@x")
	if _, err := env.Reports.Resend(ctx, env.User(t, "manager"), id, day); !fault.Is(err, fault.Forbidden) {
		t.Errorf("a manager's resending: %v", err)
	}
	var clicks sync.WaitGroup
	for range 3 {
		clicks.Go(func() {
			if _, err := env.Reports.Resend(ctx, admin, id, day); err != nil && !fault.Is(err, fault.Conflict) {
				t.Error(err)
			}
		})
	}
	clicks.Wait()
	want("fixed@x", "")
	if _, name, _ := opened(t, sink.Taken()[len(sink.Taken())-1]); !strings.Contains(name, string(day)) {
		t.Errorf("%s was resent, not the report on %s", name, day)
	}

	// Whatever a person does while a retry waits, those who have the report do not get it again.
	for _, settle := range []func() (mailed string){
		func() string {
			sink.Refuse("busy@x", 0)
			_, err := env.Reports.Resend(ctx, admin, id, day)
			apptest.Must(t, err)
			return "busy@x"
		},
		func() string {
			apptest.Must(t, env.Reports.Dismiss(ctx, admin, id, day))
			return ""
		},
		func() string {
			readdress("a@x")
			_, err := env.Reports.SendDue(ctx)
			apptest.Must(t, err)
			return ""
		},
	} {
		readdress("a@x, busy@x")
		sink.Refuse("busy@x", 450)
		day = current().NextDay
		sendDue()
		want("a@x", "busy@x")
		if r := want(settle(), ""); r.NextDay != day.Add(7) || r.RetryAt != nil {
			t.Errorf("the retry still waits: %+v", r)
		}
	}

	readdress("a@x, typo@x")
	if _, err := env.Reports.SendNow(ctx, admin, id); err == nil || !strings.Contains(err.Error(), "refused typo@x") {
		t.Errorf("sending it now: %v", err)
	}
	want("a@x", "")
}

func TestAReportThatIsSlowToSendIsNotOfferedAgainMeanwhile(t *testing.T) {
	t.Parallel()
	ctx, sink := t.Context(), notifytest.NewSink(t)
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1")})
	env.Stop()
	apptest.Must(t, env.Compliance.JudgeQueued(ctx))
	admin := env.User(t, permit.Admin)
	relay, err := env.Notify.Create(ctx, admin, notify.Draft{Destination: notify.Destination{Name: "Relay", Channel: notify.Mail, Settings: sink.Settings}})
	apptest.Must(t, err)
	id, err := env.Reports.Create(ctx, admin, report.Draft{Name: "Weekly", Cadence: report.Weekly, Format: report.HostsCSV, Recipients: []string{"a@x"}, DestinationID: relay.ID})
	apptest.Must(t, err)
	current := func() report.Schedule {
		r, err := env.Reports.Schedule(ctx, admin, id)
		apptest.Must(t, err)
		return r
	}
	env.Advance(current().NextAt.Sub(env.Now()) + time.Second)
	apptest.Must(t, env.Compliance.JudgeQueued(ctx))
	goOn := sink.Stall()
	defer goOn()
	sent := background.Start(func() error { _, err := env.Reports.SendDue(ctx); return err })
	leasedBeyond := func(at time.Time) func() bool {
		return func() bool {
			return apptest.Scalar[bool](t, env.DB, "SELECT EXISTS (SELECT FROM missed_reports WHERE sending_until > $1)", at)
		}
	}
	apptest.Eventually(t, "the lease", leasedBeyond(env.Now()))
	firstEnd := apptest.Scalar[time.Time](t, env.DB, "SELECT sending_until FROM missed_reports")
	apptest.Eventually(t, "its renewal", leasedBeyond(firstEnd))
	if env.Advance(firstEnd.Sub(env.Now())); len(current().Missed) > 0 {
		t.Error("the report can be sent again while it is being sent")
	}
	goOn()
	if apptest.Must(t, <-sent); !slices.Equal(sink.Recipients(), []string{"a@x"}) || len(current().Missed) > 0 {
		t.Errorf("it reached %v: %+v", sink.Recipients(), current())
	}
}
