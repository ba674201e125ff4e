package web_test

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web"
	auditapi "github.com/saltern/saltern/web/api/audit"
	"github.com/saltern/saltern/web/webtest"
)

// routeRights repeats the manual's table of roles, so that a change to the built-in ones is noticed.
func routeRights() map[string][]string {
	const (
		views    = "sign-in view:minion view:key view:job view:inventory view:rollout view:compliance "
		approves = "accept:key reject:key approve:patch "
		operates = "accept:key reject:key delete:key collect:inventory plan:patch apply:patch downgrade:patch execute:salt kill:job ask-exemption "
		exempts  = "exempt:compliance ask-exemption "
	)
	return map[string][]string{
		"viewer":     strings.Fields(views + "fleet"),
		"manager":    strings.Fields(views + exempts + "fleet view:audit"),
		"approver":   strings.Fields(views + approves + "fleet"),
		"operator":   strings.Fields(views + operates + "fleet"),
		"admin":      strings.Fields(views + approves + operates + exempts + "fleet view:audit override:patch manage_user:user manage_role:role edit:settings"),
		estateScoped: strings.Fields(views + approves + operates + exempts + "view:audit"),
	}
}

// routeRule is a line of testdata/routes.txt.
type routeRule struct {
	method, path, body string
	needs              []string
	alsoAdmits         int
	refusal            int
	// given names the state that the request needs.
	given string
}

func routeRules(t *testing.T) (rules []routeRule) {
	t.Helper()
	text, err := os.ReadFile("testdata/routes.txt")
	apptest.Must(t, err)
	format := regexp.MustCompile(`^([A-Z]+) +(\S+) +([a-z_:+-]+)(?:/(\d+))?(?:!(\d+))?(?:@([a-z-]+))?(?: +(.+))?$`)
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		parts := format.FindStringSubmatch(line)
		if parts == nil {
			t.Fatalf("routes.txt: cannot read %q", line)
		}
		also, _ := strconv.Atoi(parts[4])
		refusal, _ := strconv.Atoi(parts[5])
		rule := routeRule{method: parts[1], path: parts[2], given: parts[6], body: parts[7], alsoAdmits: also, refusal: cmp.Or(refusal, http.StatusForbidden)}
		if parts[3] != "nothing" {
			rule.needs = strings.Split(parts[3], "+")
		}
		rules = append(rules, rule)
	}
	return rules
}

func (r routeRule) String() string { return r.method + " " + r.path }

func (r routeRule) writes() bool { return r.method != http.MethodGet }

func (r routeRule) admits(role string) bool {
	return !slices.ContainsFunc(r.needs, func(right string) bool { return !slices.Contains(routeRights()[role], right) })
}

// names lists the things that the request mentions.
func (r routeRule) names() (names []string) {
	os.Expand(r.path+" "+r.body, func(name string) string {
		names = append(names, name)
		return ""
	})
	return names
}

func (r routeRule) differs(a, b estateThings) bool {
	return slices.ContainsFunc(r.names(), func(name string) bool { return a[name] != b[name] })
}

// routeAddress fills in the $names of a path.
func routeAddress(path string, things estateThings) string {
	return os.Expand(path, func(name string) string { return strings.ReplaceAll(url.QueryEscape(things[name]), "+", "%20") })
}

func (e *estate) send(client *webtest.Client, role string, rule routeRule, things estateThings) webtest.Reply {
	things = maps.Clone(things)
	things["me"], things["fresh"] = cmp.Or(things["me"], role), e.fresh()
	contentType, body := "application/x-www-form-urlencoded", routeAddress(rule.body, things)
	if strings.HasPrefix(rule.path, "/api/") {
		contentType, body = "application/json", os.Expand(rule.body, func(name string) string { return things[name] })
	}
	return client.Do(rule.method, routeAddress(rule.path, things), contentType, strings.NewReader(body))
}

func TestEveryRouteChecksItsPermission(t *testing.T) {
	t.Parallel()
	walk, rules := startWalk(t), routeRules(t)
	walk.matchRouter(rules)
	walk.unchangedBy("a refused read", func() {
		for _, rule := range rules {
			if !rule.writes() {
				walk.refuse(rule, walk.visible)
			}
		}
	})
	for _, rule := range rules {
		walk.admit(rule)
	}
	walk.unchangedBy("a request for something hidden", func() {
		for _, rule := range rules {
			walk.refuseHidden(rule)
		}
	})
}

type routeWalk struct {
	*estate
	clients map[string]*webtest.Client
	// used counts the spare minions that are used up, by the start of their ids.
	used map[string]int
	// unsettled is a rollout that left the sick minions to settle, and finished one that left a reboot.
	unsettled, finished string
}

var routeVariable = regexp.MustCompile(`\{\w+\}|\$\w+|\*$`)

// routeShape is the same for a route of the router and its line in testdata.
func routeShape(method, path string) string {
	path, _, _ = strings.Cut(path, "?")
	return method + " " + routeVariable.ReplaceAllString(path, "{}")
}

// TestEveryRouteOfAPageHasAnAPITwin rests on the walk, which proves that routes.txt has the router's routes and their permissions.
func TestEveryRouteOfAPageHasAnAPITwin(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/twins.txt")
	apptest.Must(t, err)
	twins, rules := map[string]string{}, map[string]routeRule{}
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) >= 4 && words[0] != "#" {
			twins[words[0]+" "+words[1]] = words[2] + " " + words[3]
		}
	}
	for _, rule := range routeRules(t) {
		rules[routeShape(rule.method, rule.path)] = rule
	}
	for shape, page := range rules {
		name := cmp.Or(twins[shape], routeShape(page.method, "/api"+page.path))
		delete(twins, shape)
		if strings.HasPrefix(page.path, "/api/") || strings.HasPrefix(name, "none ") {
			continue
		}
		twin, exists := rules[name]
		if !exists || !strings.HasPrefix(twin.path, "/api/") {
			t.Errorf("%s has no API route: add %s, or name its twin in testdata/twins.txt", shape, name)
		}
		for role := range routeRights() {
			if page.admits(role) && !twin.admits(role) {
				t.Errorf("%s may use %s, but not its twin %s", role, shape, name)
			}
		}
	}
	for shape := range twins {
		t.Errorf("testdata/twins.txt has %s, but routes.txt does not", shape)
	}
}

func (w routeWalk) matchRouter(rules []routeRule) {
	unmatched := map[string]bool{}
	for _, rule := range rules {
		unmatched[routeShape(rule.method, rule.path)] = true
	}
	apptest.Must(w.t, chi.Walk(w.server.Routes, func(method, path string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if !unmatched[routeShape(method, path)] {
			w.t.Errorf("%s %s has no line in testdata/routes.txt", method, path)
		}
		delete(unmatched, routeShape(method, path))
		return nil
	}))
	for route := range unmatched {
		w.t.Errorf("testdata/routes.txt has %s, but the router does not", route)
	}
}

// state sums up the simulator and each table, apart from the traces that any request leaves.
func (w routeWalk) state() map[string]string {
	state := apptest.Scalar[map[string]string](w.t, w.DB, `
		SELECT jsonb_object_agg(tablename, md5(query_to_xml(format('SELECT t::text FROM %I t ORDER BY 1', tablename), true, true, '')::text))
		FROM pg_tables WHERE schemaname = current_schema() AND tablename NOT LIKE 'audit%' AND tablename NOT IN ('cookies', 'sessions')`)
	// Asking for a job that one cannot find makes the console look in the master's cache again.
	state["jobs"] = apptest.Scalar[string](w.t, w.DB, "SELECT count(*)::text FROM jobs")
	state["sessions"] = apptest.Scalar[string](w.t, w.DB, "SELECT string_agg(id::text, '' ORDER BY id) FROM sessions")
	state["the simulator"] = fmt.Sprint(w.Sim.Changes(), w.Sim.Stats().Published)
	return state
}

// unchangedBy fails the test if requests change anything.
func (w routeWalk) unchangedBy(what string, requests func()) {
	// A reader would otherwise judge the minions that are waiting for it.
	w.admin.Get("/api/compliance/summary").Want(http.StatusOK)
	before := w.state()
	requests()
	after := w.state()
	if maps.DeleteFunc(after, func(part, digest string) bool { return before[part] == digest }); len(after) > 0 {
		w.t.Errorf("%s changed %v", what, slices.Sorted(maps.Keys(after)))
	}
}

// sendAudited also returns what the request put in the audit log under its sender's name, each with its outcome first.
// The background work runs for as long as an intent has none.
func (w routeWalk) sendAudited(client *webtest.Client, role string, rule routeRule, things estateThings) (reply webtest.Reply, audited []string) {
	last := apptest.Scalar[int64](w.t, w.DB, "SELECT max(id) FROM audit_log")
	reply = w.send(client, role, rule, things)
	ended := func() bool {
		audited = apptest.Scalar[[]string](w.t, w.DB, `
			SELECT array_agg(concat_ws(' ', coalesce(entry.outcome, ending.outcome, 'open'), entry.action, entry.message, ending.message))
			FROM audit_log entry LEFT JOIN audit_log ending ON ending.settles = entry.id
			WHERE entry.id > $1 AND entry.username = $2 AND entry.settles IS NULL`, last, cmp.Or(things["me"], role))
		return !hasOutcome(audited, audit.Open)
	}
	if !ended() {
		w.Run(w.t)
		defer w.Stop()
		apptest.Eventually(w.t, "the outcome of "+rule.String(), ended)
	}
	return reply, audited
}

func hasOutcome(audited []string, outcomes ...audit.Result) bool {
	return slices.ContainsFunc(audited, func(record string) bool { return slices.Contains(outcomes, audit.Result(strings.Fields(record)[0])) })
}

// refuse sends a request as everyone who may not.
func (w routeWalk) refuse(rule routeRule, things estateThings) {
	if rule.needs == nil {
		return
	}
	reply := w.send(webtest.NewClient(w.t, w.url), "", rule, things)
	if reply.Status != http.StatusUnauthorized && (strings.HasPrefix(rule.path, "/api/") || !strings.HasPrefix(reply.Header.Get("Location"), "/login")) {
		w.t.Errorf("%s, anonymous: status %d, want a demand to sign in", rule, reply.Status)
	}
	for role, client := range w.clients {
		if rule.admits(role) {
			continue
		}
		reply, audited := w.sendAudited(client, role, rule, things)
		if reply.Status != rule.refusal {
			w.t.Errorf("%s as %s: status %d, want %d: %s", rule, role, reply.Status, rule.refusal, routeExcerpt(reply))
		} else if reply.Status == http.StatusForbidden && !hasOutcome(audited, audit.Refused) || hasOutcome(audited, audit.Succeeded) {
			w.t.Errorf("%s as %s: the refusal is audited as %q", rule, role, audited)
		}
	}
}

// refuseHidden sends a request about things that are outside its sender's scope.
func (w routeWalk) refuseHidden(rule routeRule) {
	if rule.needs == nil || !rule.differs(w.hidden, w.absent) {
		return
	}
	scoped := w.clients[estateScoped]
	if hidden, absent := w.send(scoped, estateScoped, rule, w.hidden), w.send(scoped, estateScoped, rule, w.absent); hidden.Status != absent.Status {
		w.t.Errorf("%s as %s: status %d for what is hidden, but %d for what does not exist", rule, estateScoped, hidden.Status, absent.Status)
	}
	// A job can be refreshed or killed on some of its minions, and a preview only reads. Anything else is changed as a whole.
	if rule.writes() && rule.differs(w.mixed, w.visible) && !slices.Contains(rule.names(), "job") && !strings.HasSuffix(rule.path, "/preview") {
		if reply := w.send(scoped, estateScoped, rule, w.mixed); reply.Status < http.StatusSeeOther {
			w.t.Errorf("%s as %s: status %d for what is partly hidden", rule, estateScoped, reply.Status)
		}
	}
}

// admit sends a request as everyone who may. The first write is also sent, beforehand, as everyone who may not.
func (w routeWalk) admit(rule routeRule) {
	if rule.needs == nil {
		w.wantAdmitted(rule, "anonymous", w.send(webtest.NewClient(w.t, w.url), "viewer", rule, w.visible), nil)
	}
	for i, role := range slicex.Filter(slices.Sorted(maps.Keys(w.clients)), rule.admits) {
		client, things := w.prepare(role, rule)
		if i == 0 && rule.writes() {
			w.unchangedBy(rule.String()+", when refused,", func() { w.refuse(rule, things) })
		}
		send := func() {
			reply, audited := w.sendAudited(client, role, rule, things)
			w.wantAdmitted(rule, role, reply, audited)
			// A form answers with a redirect whatever happens, so the audit log has to tell.
			if rule.writes() && rule.given != "reading" && rule.given != "unaudited" && !hasOutcome(audited, audit.Succeeded) {
				w.t.Errorf("%s as %s: no success is audited: status %d, %q: %s", rule, role, reply.Status, audited, routeExcerpt(reply))
			}
		}
		if i == 0 && rule.given == "reading" {
			w.unchangedBy(rule.String()+", which is said only to read,", send)
		} else {
			send()
		}
	}
}

func (w routeWalk) wantAdmitted(rule routeRule, role string, reply webtest.Reply, audited []string) {
	good := []int{http.StatusOK, rule.alsoAdmits}
	if rule.writes() {
		good = append(good, http.StatusCreated, http.StatusAccepted, http.StatusNoContent, http.StatusSeeOther)
	}
	if !slices.Contains(good, reply.Status) || hasOutcome(audited, audit.Refused, audit.Failed, audit.Unknown) ||
		rule.needs != nil && strings.HasPrefix(reply.Header.Get("Location"), "/login") {
		w.t.Errorf("%s as %s: status %d and audited %q, want it to succeed: %s", rule, role, reply.Status, audited, routeExcerpt(reply))
	}
}

// routeExcerpt is what a reply says went wrong.
func routeExcerpt(reply webtest.Reply) string {
	if _, main, isPage := strings.Cut(reply.Body, "<main"); isPage {
		reply.Body = strings.Join(strings.Fields(regexp.MustCompile(`<[^>]*>`).ReplaceAllString("<"+main, " ")), " ")
	}
	return fmt.Sprintf("%.250s", reply.Body)
}

func TestRefusedReadsAreAudited(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true})
	site := webtest.Serve(t, env.Console, web.Options{})
	viewer := site.As(t, "viewer")
	for range 2 {
		viewer.Get("/audit?q=private").Want(http.StatusForbidden)
		viewer.Get("/api/users/admin").Want(http.StatusForbidden)
		viewer.Get("/api/minions/nobody").Want(http.StatusNotFound)
		site.Anonymous(t).Get("/api/audit").Want(http.StatusUnauthorized)
	}
	var got []string
	for _, entry := range webtest.Decode[auditapi.AuditList](site.As(t, "manager").Get("/api/audit?outcome=refused")).Entries {
		got = append(got, fmt.Sprintln(entry.Username, entry.Action, entry.Resource, entry.ResultCode))
	}
	if want := []string{"viewer access.view path:/api/users/admin 403\n", "viewer access.view path:/audit 403\n"}; !slices.Equal(got, want) {
		t.Errorf("refusals = %q, want %q", got, want)
	}
}
