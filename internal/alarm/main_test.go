package alarm_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/notify/notifytest"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/rollout"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// site has the minions web-1, web-2 and db-1. The destination "all" hears of them all, and "web" of the first two.
type site struct {
	*apptest.Env
	t     *testing.T
	admin permit.Actor
}

func start(t *testing.T, kinds ...notify.Kind) site {
	t.Helper()
	t.Parallel()
	sink := notifytest.NewSink(t)
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1", "web-2", "db-1"), Console: func(options *app.Options) {
		options.Timing.Downloads = rollout.NoDownloads
	}})
	s := site{env, t, env.User(t, permit.Admin)}
	web, err := s.Groups.Create(t.Context(), s.admin, group.Draft{Name: "web", MinionIDs: []string{"web-1", "web-2"}})
	s.must(err)
	for name, groups := range map[string][]int64{"all": nil, "web": {web.ID}} {
		_, err := s.Notify.Create(t.Context(), s.admin, notify.Draft{Destination: notify.Destination{Name: name, Channel: notify.Mail, Kinds: kinds, Settings: sink.Settings, GroupIDs: groups}})
		s.must(err)
	}
	return s
}

func (s site) must(err error) {
	s.t.Helper()
	apptest.Must(s.t, err)
}

func (s site) exec(sql string, args ...any) {
	s.t.Helper()
	_, err := s.DB.Exec(s.t.Context(), sql, args...)
	s.must(err)
}

// check runs the checks as two replicas would at once.
func (s site) check() {
	s.t.Helper()
	var checks sync.WaitGroup
	errs := make([]error, 2)
	for i := range errs {
		checks.Go(func() { errs[i] = s.Alarms.Check(s.t.Context()) })
	}
	checks.Wait()
	s.must(errors.Join(errs...))
}

// heard returns a destination's messages so far as "title | text". For "web", the background work must be running.
func (s site) heard(name string) []string {
	s.t.Helper()
	if name != "all" {
		apptest.Eventually(s.t, "the messages to be shared out", func() bool { return apptest.Scalar[int](s.t, s.DB, "SELECT count(*) FROM notify_unshared") == 0 })
	}
	rows, _ := s.DB.Query(s.t.Context(), `SELECT title || ' | ' || body FROM notify_deliveries d JOIN notify_destinations t ON t.id = destination
		WHERE t.name = $1 ORDER BY created_at`, name)
	messages, err := pgx.CollectRows(rows, pgx.RowTo[string])
	s.must(err)
	return messages
}

// wantHeard compares with patterns in which * stands for any text.
func (s site) wantHeard(name string, patterns ...string) {
	s.t.Helper()
	if got := s.heard(name); !slices.EqualFunc(got, patterns, matches) {
		s.t.Fatalf("%s heard\n%q, want\n%q", name, got, patterns)
	}
}

func matches(text, pattern string) bool {
	start, end, open := strings.Cut(pattern, "*")
	return text == pattern || open && strings.HasPrefix(text, start) && strings.HasSuffix(text, end)
}
