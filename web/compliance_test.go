package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	complianceapi "github.com/saltern/saltern/web/api/compliance"
	groupapi "github.com/saltern/saltern/web/api/group"
	patchapi "github.com/saltern/saltern/web/api/patch"
	rolloutapi "github.com/saltern/saltern/web/api/rollout"
	"github.com/saltern/saltern/web/webtest"
)

// lateFleet is a stopped console, 20 days after its one scan. The limits are 14 days for security updates and 22 for others.
//
//	web-1      overdue with openssl
//	web-2      wholly exempt, for 3 more days
//	web-3      compliant: Rollout 1 installed openssl
//	web-4      due soon with curl, and openssl was installed by hand
//	db-1       overdue with openssl and a held sudo; the only one that is not in the group Web
//	web-new<i> unknown, as it is not set up
type lateFleet struct {
	*apptest.Env
	site  *webtest.Site
	first compliance.Day
}

func startLateFleet(t *testing.T) lateFleet {
	openssl := saltsim.Package{Name: "openssl", Installed: "1", Candidate: "2", Security: true}
	host := func(id, role string, packages ...saltsim.Package) saltsim.Minion {
		return saltsim.Minion{ID: id, Synced: true, Packages: packages, Grains: map[string]any{"os": "Debian", "os_family": "Debian", "role": role}}
	}
	env := apptest.Start(t, apptest.Options{Stopped: true, Minions: []saltsim.Minion{
		host("web-1", "shop", openssl), host("web-2", "shop", openssl), host("web-3", "a&b", openssl),
		host("web-4", "a&b", openssl, saltsim.Package{Name: "curl", Installed: "1", Candidate: "2"}),
		host("db-1", "shop", openssl, saltsim.Package{Name: "sudo", Installed: "1", Candidate: "2", Security: true, Held: true}),
		{ID: "web-new<i>"}}})
	const day = 24 * time.Hour
	env.Advance(env.Now().Truncate(day).Add(day * 3 / 2).Sub(env.Now()))
	env.Run(t)
	env.AwaitScans(t)
	f := lateFleet{env, webtest.Serve(t, env.Console, web.Options{}), compliance.Day(env.Now().UTC().Format(time.DateOnly))}
	admin := f.site.As(t, "admin")
	admin.JSON(http.MethodPut, "/api/compliance/policies/1", complianceapi.CompliancePolicyDraft{Name: "Baseline",
		Limits: complianceapi.ComplianceLimits{Security: 14, Other: 22, Reboot: 14, Scan: 365, Lists: 365, Warning: 3}}).Want(http.StatusOK, `"changed_by":"admin"`)
	admin.JSON(http.MethodPost, "/api/groups", groupapi.GroupDraft{Name: "Web", Search: "web*"}).Want(http.StatusCreated)
	admin.JSON(http.MethodPost, "/api/compliance/exemptions", complianceapi.ExemptionRequest{MinionIDs: []string{"web-2"}, Reason: "Vendor", LastDay: string(f.first.Add(23))}).Want(http.StatusCreated)
	f.site.As(t, "manager").JSON(http.MethodPost, "/api/compliance/exemptions/1/approve", nil).Want(http.StatusOK, `"status":"active"`)

	awaitRollout := func(status string) {
		apptest.Eventually(t, "the rollout to be "+status, func() bool { return webtest.Decode[rolloutapi.Rollout](admin.Get("/api/rollouts/1")).Status == status })
	}
	admin.Form("/compliance/hosts/patch", url.Values{"all": {"yes"}, "q": {"WEB-3"}}).Want(http.StatusSeeOther)
	awaitRollout("planned")
	admin.JSON(http.MethodPost, "/api/rollouts/1/apply", map[string]any{"change_reference": "CHG-7", "confirm_real_apply": true}).Want(http.StatusAccepted)
	awaitRollout("succeeded")
	env.Sim.Update("web-4", func(m *saltsim.Minion) {
		at := slices.IndexFunc(m.Packages, func(p saltsim.Package) bool { return p.Name == "openssl" })
		m.Packages[at] = saltsim.Package{Name: "openssl", Installed: "2"}
	})
	admin.JSON(http.MethodPost, "/api/scans", patchapi.Selection{MinionIDs: []string{"web-3", "web-4"}}).Want(http.StatusAccepted)
	apptest.Eventually(t, "both fixes, and no host in doubt but the new one", func() bool {
		return len(webtest.Decode[complianceapi.ComplianceFindingList](admin.Get("/api/compliance/findings?only_fixed=true&fixed_days=1")).Findings) == 2 &&
			webtest.Decode[complianceapi.ComplianceSummary](admin.Get("/api/compliance/summary?group=1")).Counts == complianceapi.ComplianceCounts{Compliant: 3, Exempt: 1, Unknown: 1}
	})
	env.Stop()
	env.Advance(20*day + time.Hour)
	return f
}

func parsePage(t *testing.T, reply webtest.Reply) []*html.Node {
	t.Helper()
	document, err := html.Parse(strings.NewReader(reply.Want(http.StatusOK).Body))
	apptest.Must(t, err)
	return slices.Collect(document.Descendants())
}

func nodeAttribute(node *html.Node, name string) string {
	if at := slices.IndexFunc(node.Attr, func(a html.Attribute) bool { return a.Key == name }); at >= 0 {
		return node.Attr[at].Val
	}
	return ""
}

func nodeText(node *html.Node) string {
	var words []string
	for part := range node.Descendants() {
		if part.Type == html.TextNode {
			words = append(words, strings.Fields(part.Data)...)
		}
	}
	return strings.Join(words, " ")
}

// wantRows fails unless each of rows is the start of the text of a table's row.
func wantRows(t *testing.T, reply webtest.Reply, rows ...string) {
	t.Helper()
	shown := rowsOf(t, reply)
	for _, row := range rows {
		if !slices.ContainsFunc(shown, func(text string) bool { return strings.HasPrefix(text, row) }) {
			t.Errorf("no row starts with %q: %q", row, shown)
		}
	}
}

func rowsOf(t *testing.T, reply webtest.Reply) (rows []string) {
	t.Helper()
	for _, node := range parsePage(t, reply) {
		if node.Data == "tr" && node.Parent.Data == "tbody" {
			rows = append(rows, nodeText(node))
		}
	}
	return rows
}

// followFigures checks that each count, bar and point on a page leads to as many rows as it says, and returns how many it followed.
func followFigures(t *testing.T, client *webtest.Client, path string, listed map[string]int) (followed int) {
	t.Helper()
	// The forms are a cell or card, a piece of a bar, a burn-down's point, and a trend's point, which leaves exempt hosts out.
	figure := regexp.MustCompile(`^(\d+)(?: (?:Compliant|Due soon|Overdue|Unknown|Exempt))?$|(?:^|See |: |\d{4} |Now )(\d+) hosts?(?: waiting)?$|(\d+) on time, (\d+) overdue, (\d+) unknown$`)
	for _, node := range parsePage(t, client.Get(path)) {
		link := nodeAttribute(node, "href")
		if node.Data != "a" || !strings.HasPrefix(link, "/compliance/hosts") && !strings.HasPrefix(link, "/compliance/findings") {
			continue
		}
		numbers := figure.FindStringSubmatch(nodeText(node))
		if numbers == nil {
			continue
		}
		want := 0
		for _, number := range numbers[1:] {
			count, _ := strconv.Atoi(number)
			want += count
		}
		if numbers[3] != "" {
			link += map[bool]string{true: "&", false: "?"}[strings.Contains(link, "?")] + "state=compliant,due_soon,overdue,unknown"
		}
		if _, known := listed[link]; !known {
			listed[link] = len(rowsOf(t, client.Get(link)))
		}
		if followed++; listed[link] != want {
			t.Errorf("%s: %q leads to %s, which lists %d", path, nodeText(node), link, listed[link])
		}
	}
	return followed
}

func TestCompliancePages(t *testing.T) {
	t.Parallel()
	f := startLateFleet(t)
	viewer, earlier := f.site.As(t, "viewer"), string(f.first.Add(12))

	t.Run("the figures", func(t *testing.T) {
		summary := viewer.Get("/compliance").Want(http.StatusOK, `id="percent">40%<`, `id="count-compliant">1<`, `id="count-due_soon">1<`,
			`id="count-overdue">2<`, `id="count-unknown">1<`, `id="count-exempt">1<`, "Down 40 points from 80% on",
			"2 of 5 hosts are patched on time. 2 are overdue. 1 cannot be checked, which counts against the figure. 1 more is exempt and left out.")
		wantRows(t, summary, "Web 50%", "No group 0%", "openssl 2 1", "sudo 1 0", "14 to 29 days 14 to 29 days: 3 hosts 3", "Security under 1 hour under 1 hour 2")
		wantRows(t, viewer.Get("/compliance?grain=role"), "a&b 100%", "shop 0%", "Not known 0%")
		viewer.Get("/compliance/evidence?group=1&day="+earlier).Want(http.StatusOK, "Web on "+f.first.Add(12).Date().Format("2 January 2006"),
			`id="percent">75%<`, `id="count-due_soon">1<`, "3 of 4 hosts were patched on time.", "Baseline", "Exemption 1", `id="audit-head"`,
			"/compliance/export.xlsx?day="+earlier+"&amp;fixed_days=30&amp;group=1")
		wantRows(t, viewer.Get("/compliance/hosts"), "web-1 Overdue openssl has waited 20 days; the limit is 14.", "web-new<i> Unknown It has not been set up")
		date := func(days int) string { return f.first.Add(days).Date().Format("2 Jan 2006") }
		wantRows(t, viewer.Get("/compliance/findings?show=all"),
			fmt.Sprintf("db-1 sudo Security Withheld 1 → 2 Overdue %s %s Not yet", date(0), date(14)),
			fmt.Sprintf("web-3 openssl Security 1 → 2 Fixed in time %s %s %[1]s Rollout 1 · CHG-7 Confirmed by admin; it needed no approval", date(0), date(14)),
			fmt.Sprintf("web-4 openssl Security 1 → 2 Fixed in time %s %s %[1]s Outside Saltern", date(0), date(14)))
		viewer.Get("/compliance/burn-down?about=CVE-1").Want(http.StatusOK, "That does not prove")
		viewer.Get("/minions/web-1").Want(http.StatusOK, "openssl has waited 20 days; the limit is 14.", "Patch timeline", "Due soon from")
		viewer.Get("/compliance/policy").Want(http.StatusOK, "Baseline", "22 days")
	})

	t.Run("each number leads to that many", func(t *testing.T) {
		listed := map[string]int{}
		for path, least := range map[string]int{"/": 10, "/compliance": 50, "/compliance?by=os&group=1&days=2&table=yes": 25, "/compliance?grain=role&days=1": 25,
			"/compliance?group=-1&days=1": 10, "/compliance/evidence?day=" + earlier: 20, "/compliance/burn-down?about=openssl&days=3&table=yes": 7} {
			if followed := followFigures(t, viewer, path, listed); followed < least {
				t.Errorf("%s has only %d figures that link, want at least %d", path, followed, least)
			}
		}
	})

	t.Run("the API", func(t *testing.T) {
		viewer.Get("/api/compliance/summary?by=grain:role").Want(http.StatusOK, `"total":6,"percent":40,`, `{"package":"openssl","overdue":2,"alone":1}`, `"key":"a`)
		viewer.Get("/api/compliance/evidence?group=1&day="+earlier).Want(http.StatusOK, `"percent":75`, `"name":"Baseline"`, `"approved_by":"manager"`, `"past":true`)
		viewer.Get("/api/compliance/hosts?state=overdue,unknown&limit=1&offset=1").Want(http.StatusOK, `"total":3`, `"hosts":[{"master":"default","id":"web-1"`)
		viewer.Get("/api/compliance/findings?minion=web-3&fixed_days=30").Want(http.StatusOK, `"change_reference":"CHG-7","confirmed_by":"admin","approved_by":null`)
		viewer.Get("/api/compliance/burn-down?about=openssl&days=1").Want(http.StatusOK, `"minions":3,"not_known":1,"fixed":2}]`)
		trend := webtest.Decode[complianceapi.ComplianceTrend](viewer.Get("/api/compliance/trend?days=90"))
		if len(trend.Points) != 21 || *trend.Points[13].Percent != 80 || *trend.Points[14].Percent != 40 || trend.TimeToPatch.All.Fixed != 2 {
			t.Errorf("trend = %+v", trend)
		}
		viewer.Get("/api/minions/web-1/compliance").Want(http.StatusOK, `"buckets":[`, `"state":"overdue"`, `"state":"due_soon"`)
	})

	t.Run("a mistake keeps the page", func(t *testing.T) {
		for path, why := range map[string]string{"/compliance/evidence?day=2001-01-01": "The record begins on", "/compliance/hosts?day=%3Cb%3E": "Write the date as",
			"/compliance/findings?class=x": "updates or security", "/compliance?days=x": "Ask for 1 to", "/compliance/hosts?state=late": "There is no state",
			"/compliance/hosts?package=sudo&day=" + earlier: "only for today"} {
			viewer.Get(path).Want(http.StatusUnprocessableEntity, why, `<select id="group"`)
		}
		viewer.Get("/compliance?group=web").Want(http.StatusNotFound, "There is no such group.")
		viewer.Get("/compliance?by=colour").Want(http.StatusOK, "not by", `id="percent">40%<`)
		wantRows(t, viewer.Get("/compliance/hosts?page=9"), "web-1")
	})

	t.Run("a scope narrows every figure", func(t *testing.T) {
		apptest.Must(t, f.Accounts.ProvisionRole(t.Context(), "dba", "view:minion:*", "view:job:*", "view:compliance:db-*"))
		dba := f.site.As(t, "dba")
		dba.Get("/compliance/evidence").Want(http.StatusOK, `id="percent">0%<`, `id="count-overdue">1<`, `id="count-exempt">0<`, "You may view only some hosts")
		dba.Get("/compliance/exemptions/1").Want(http.StatusNotFound)
		dba.Get("/api/minions/db-1/compliance").Want(http.StatusOK, `"patch":`)
		for path, hidden := range map[string]string{"/api/minions/web-1/compliance": `"patch"`, "/minions/web-1": "Overdue", "/compliance/findings?minion=web-1": "openssl"} {
			if strings.Contains(dba.Get(path).Want(http.StatusOK).Body, hidden) {
				t.Errorf("%s shows %s", path, hidden)
			}
		}
	})

	t.Run("it says host, never minion", func(t *testing.T) {
		manager := f.site.As(t, "manager")
		for _, path := range []string{"", "/hosts", "/findings?show=all", "/burn-down?about=openssl", "/evidence", "/exemptions", "/exemptions/1", "/exemptions/new",
			"/policy", "/report", "/report?brief=true"} {
			nodes := parsePage(t, manager.Get("/compliance"+path))
			main := nodes[slices.IndexFunc(nodes, func(node *html.Node) bool { return node.Type == html.ElementNode && node.Data == "main" })]
			if before, _, found := strings.Cut(strings.ToLower(nodeText(main)), "minion"); found {
				t.Errorf("/compliance%s says minion after %q", path, before[max(len(before)-60, 0):])
			}
		}
	})

	t.Run("the overview", func(t *testing.T) {
		f.site.As(t, "operator").Get("/").Want(http.StatusOK, "2 hosts are overdue", "1 host cannot be checked", "Exemption 1 expires in 3 days")
		if strings.Contains(viewer.Get("/").Body, "Exemption 1") {
			t.Error("a viewer is asked to renew an exemption")
		}
	})
}

func TestExemptionForms(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1", "web-2", "db-1")})
	site := webtest.Serve(t, env.Console, web.Options{})
	operator, manager := site.As(t, "operator"), site.As(t, "manager")
	env.AwaitScans(t)
	manager.Get("/").Want(http.StatusOK, "Nothing needs you")
	// From here on nothing is delivered.
	env.Stop()
	site.As(t, "admin").JSON(http.MethodPost, "/api/notifications/destinations", map[string]any{"name": "team", "channel": "slack", "kinds": []string{"exemption_decided"},
		"settings": map[string]any{"allow_http": true}, "secrets": map[string]any{"url": site.URL}}).Want(http.StatusCreated)
	operator.Form("/compliance/exemptions/new", url.Values{"all": {"yes"}, "q": {"web"}}).Want(http.StatusOK, "2 hosts chosen", `value="default/web-2" checked`)

	lastDay := env.Now().AddDate(0, 0, 40).Format(time.DateOnly)
	form := url.Values{"minion": {"default/web-1"}, "list": {"WEB-2, <nobody>"}, "package": {"open*"}, "reason": {"</textarea>Vendor"}, "owner": {`"Shop"`}, "last_day": {lastDay}}
	operator.Form("/compliance/exemptions", form).Want(http.StatusUnprocessableEntity, "No such minion", `value="default/web-1" checked`,
		"WEB-2, &lt;nobody&gt;</textarea>", `value="open*"`, "&lt;/textarea&gt;Vendor", `value="&#34;Shop&#34;"`, `value="`+lastDay+`"`)
	form.Set("list", "WEB-2")
	for range 3 {
		operator.Form("/compliance/exemptions", form).Want(http.StatusSeeOther)
	}
	operator.Get("/compliance/exemptions/1").Want(http.StatusOK, "Awaiting approval", "open* on 2 hosts", "Withdraw", "You need the permission")
	manager.Get("/").Want(http.StatusOK, "Exemption 1 needs your approval", "operator asks to exempt open* on 2 hosts")
	operator.Form("/compliance/exemptions/1/approve", nil).Want(http.StatusForbidden)
	manager.Form("/compliance/exemptions/1/approve", nil).Want(http.StatusSeeOther)
	manager.Get("/compliance/exemptions/1").Want(http.StatusOK, "In force", "by manager", "Revoke for open* on 2 hosts")
	manager.Get("/compliance/exemptions/new?renew=1").Want(http.StatusOK, "2 hosts chosen", `value="open*"`, "Vendor</textarea>", `value="&#34;Shop&#34;"`)

	manager.Form("/compliance/exemptions/1/end", nil).Want(http.StatusSeeOther)
	manager.JSON(http.MethodPost, "/api/compliance/exemptions/2/end", nil).Want(http.StatusUnprocessableEntity, `"code":"reason_required"`)
	manager.Form("/compliance/exemptions/2/end", url.Values{"reason": {"A fix is out"}}).Want(http.StatusSeeOther)
	operator.Get("/").Want(http.StatusOK, "Exemption 2 was rejected", "manager: A fix is out", "Exemption 1 was revoked")
	operator.Get("/compliance/exemptions/2").Want(http.StatusOK, "Rejected", "A fix is out")
	operator.Get("/api/compliance/exemptions/2").Want(http.StatusOK, `"end_reason":"A fix is out"`)
	manager.Get("/api/audit?resource=exemption:2").Want(http.StatusOK, `"end_reason":"A fix is out"`)
	if got, want := apptest.Scalar[string](t, env.DB, "SELECT string_agg(title, '; ' ORDER BY title) FROM notify_deliveries"),
		"Exemption 1 was approved; Exemption 1 was revoked; Exemption 2 was rejected"; got != want {
		t.Errorf("announced %q, want %q", got, want)
	}
	operator.Form("/compliance/exemptions/3/end", nil).Want(http.StatusSeeOther)
	wantRows(t, manager.Get("/compliance/exemptions?show=over"), "Exemption 1 Revoked", "Exemption 2 Rejected", "Exemption 3 Withdrawn")
	manager.Get("/compliance/exemptions").Want(http.StatusOK, "No exemptions")
	manager.Form("/compliance/exemptions", form).Want(http.StatusSeeOther)
	manager.Get("/compliance/exemptions/4").Want(http.StatusOK, "someone else must approve it")
	manager.Get("/").Want(http.StatusOK, "Nothing needs you")
}

func TestComplianceSettingsForms(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true, Minions: apptest.Hosts("web-1")})
	site := webtest.Serve(t, env.Console, web.Options{})
	admin := site.As(t, "admin")
	admin.Get("/compliance").Want(http.StatusOK, "No hosts to judge yet")
	admin.Get("/compliance/evidence").Want(http.StatusOK, "There are no hosts to judge.")
	env.Run(t)
	env.AwaitScans(t)
	admin.Get("/compliance").Want(http.StatusOK, "The record began today", `id="percent">100%<`)
	env.Stop()

	admin.Get("/settings/compliance/policies/new").Want(http.StatusOK, `name="security" type="number" value="14"`)
	policy := url.Values{"name": {"<Strict>"}, "security": {"40"}, "critical": {"2"}, "other": {"30"}, "reboot": {"7"}, "scan": {"2"}, "lists": {"5"}}
	admin.Form("/settings/compliance/policies", policy).Want(http.StatusUnprocessableEntity, "may not wait longer", `value="&lt;Strict&gt;"`, `value="40"`)
	policy.Set("security", "6")
	admin.Form("/settings/compliance/policies", policy).Want(http.StatusSeeOther)
	policy.Set("reboot", "8")
	admin.Form("/settings/compliance/policies/2", policy).Want(http.StatusSeeOther)
	admin.Form("/settings/compliance/policies/0", policy).Want(http.StatusNotFound)
	wantRows(t, admin.Get("/settings/compliance"), "<Strict> All hosts 6 days (critical 2) 30 days 8 days 2 days 5 days 0 days before")
	admin.Form("/settings/compliance/policies/1/delete", nil).Want(http.StatusSeeOther)
	admin.Form("/settings/compliance/policies/2/delete", nil).Want(http.StatusSeeOther)
	admin.Get("/settings/compliance").Want(http.StatusOK, "One policy must apply to everyone")

	admin.Form("/settings/compliance", url.Values{"retention_days": {"99"}, "time_zone": {"Mars"}}).Want(http.StatusUnprocessableEntity, "is not a time zone", `value="99"`, `value="Mars"`)
	env.Advance(50 * 24 * time.Hour)
	admin = site.As(t, "admin")
	shorter := url.Values{"retention_days": {"30"}, "time_zone": {"Europe/Berlin"}}
	admin.Form("/settings/compliance", shorter).Want(http.StatusUnprocessableEntity, "This would delete the evidence from")
	admin.Get("/api/compliance/settings").Want(http.StatusOK, `"retention_days":400`)
	shorter.Set("delete_history", "yes")
	admin.Form("/settings/compliance", shorter).Want(http.StatusSeeOther)
	admin.Get("/api/compliance/settings").Want(http.StatusOK, `{"retention_days":30,"time_zone":"Europe/Berlin"}`)
}
