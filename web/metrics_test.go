package web_test

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

func readDoc(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../docs/" + name)
	apptest.Must(t, err)
	return string(text)
}

func TestMetricsCoverTheConsoleAndNameNoMinion(t *testing.T) {
	t.Parallel()
	feeds := writeFeeds(t, exploitedCVE, debianFlaw(exploitedCVE, "low", "openssl", "3.0.2"))
	env := startWithFeeds(t, feeds, apptest.Hosts("private-1", "private-2")...)
	apptest.Must(t, os.Remove(feeds.KEVURL))
	site := webtest.Serve(t, env.Console, web.Options{MetricsToken: "scrape"})
	operator, scraper := site.As(t, "operator"), site.Anonymous(t)
	scraper.Get("/metrics").Want(http.StatusUnauthorized)
	if env.Advisories.Refresh(t.Context()) == nil {
		t.Fatal("an absent catalogue was imported")
	}
	operator.Get("/metrics").Want(http.StatusForbidden)
	scraper.Header.Set("Authorization", "Bearer ")
	tokenless := webtest.Serve(t, env.Console, web.Options{}).Anonymous(t)
	tokenless.Header = scraper.Header.Clone()
	tokenless.Get("/metrics").Want(http.StatusUnauthorized)
	scraper.Header.Set("Authorization", "Bearer scrape")
	scraper.Get("/api/minions").Want(http.StatusUnauthorized)

	env.Sim.FailNext(http.StatusBadGateway, 1)
	env.Sim.HoldApplies("private-1")
	operator.JSON(http.MethodPost, "/api/rollouts", map[string]any{"minion_ids": []string{"private-1"}}).Want(http.StatusCreated)
	operator.AwaitRollout("/rollouts/1", "planned")
	operator.JSON(http.MethodPost, "/api/rollouts/1/apply", map[string]any{"change_reference": "private-3", "confirm_real_apply": true}).Want(http.StatusAccepted)
	apptest.Eventually(t, "the apply", func() bool { return len(env.Sim.Running("private-1")) > 0 })
	for _, path := range []string{"/minions/private-1", "/api/patches/private-2", "/private-1", "/api/private-1", "/static/private-1", "/minions?q=private-1"} {
		operator.Get(path)
	}
	operator.Do("PRIVATE", "/minions/private-1", "", nil)

	scraped := scraper.Get("/metrics").Want(http.StatusOK, "saltern_database_up 1\n", `saltern_feed_failing{feed="KEV"} 1`,
		`saltern_http_request_duration_seconds_count{route="/minions/{id}",status="200"} 1`,
		`saltern_salt_requests_total{master="default",outcome="502"} 1`, `saltern_poller_failures{master="default",poller="keys"} 0`,
		`saltern_rollouts{status="running"} 1`, `saltern_rollouts{status="paused"} 0`, `saltern_rollout_minions{status="applying"} 1`,
		`saltern_minions{master="default",status="online"} 2`, `saltern_tasks{kind="rollout.follow",`, `saltern_compliance_minions{state="overdue"} 0`).Body
	if leak := regexp.MustCompile(`(?i).*(private|operator).*`).FindString(scraped); leak != "" {
		t.Errorf("the metrics leak: %s", leak)
	}
	names, manual := regexp.MustCompile(`\bsaltern_\w+`), readDoc(t, "monitoring.md")
	for _, name := range names.FindAllString(readDoc(t, "alerts.yml")+manual, -1) {
		if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(scraped) {
			t.Errorf("the docs or the alert rules name %s, which does not exist", name)
		}
	}
	for _, declared := range regexp.MustCompile(`# TYPE (saltern_\w+)`).FindAllStringSubmatch(scraped, -1) {
		if !strings.Contains(manual, "`"+declared[1]+"`") {
			t.Errorf("docs/monitoring.md lacks %s", declared[1])
		}
	}

	env.Sim.Release("private-1")
	env.Stop()
	_, err := env.DB.Exec(t.Context(), "ALTER TABLE notify_deliveries RENAME TO unreadable")
	apptest.Must(t, err)
	if scraped := scraper.Get("/metrics").Want(http.StatusOK, "saltern_database_up 0\n", "saltern_salt_requests_total").Body; strings.Contains(scraped, "saltern_poller_") {
		t.Error("a scrape that failed halfway has figures from the database")
	}
}
