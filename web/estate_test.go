package web_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/notify/notifytest"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web"
	accountapi "github.com/saltern/saltern/web/api/account"
	jobsapi "github.com/saltern/saltern/web/api/jobs"
	keysapi "github.com/saltern/saltern/web/api/keys"
	rolloutapi "github.com/saltern/saltern/web/api/rollout"
	"github.com/saltern/saltern/web/webtest"
)

// estateScoped is a user, and their role, with every right but an admin's on web-* alone.
const estateScoped = "web-team"

// estateRepository is one that every minion has.
const estateRepository = "Example/stable"

type estateBody = map[string]any

// estateThings gives each $name in testdata/routes.txt a value.
type estateThings map[string]string

// estate is a console with one of everything, inside web-* and outside it. Its background work is
// running when startEstate returns.
type estate struct {
	*apptest.Env
	t      *testing.T
	server *web.Server
	url    string
	admin  *webtest.Client
	// visible things concern only web-*, hidden ones only other minions, mixed ones both, and absent ones do not exist.
	visible, hidden, mixed, absent estateThings
	// marks holds the text in each field of the hidden things, which spell makes from the field's name.
	marks map[string]string
	spell func(field string) string
	count int
}

func startEstate(t *testing.T, spell func(field string) string, more ...saltsim.Minion) *estate {
	t.Helper()
	e := &estate{t: t, marks: map[string]string{}, spell: spell}
	minions := append(e.minions(), more...)
	for i := range minions {
		minions[i].Repositories = append(minions[i].Repositories, estateRepository)
	}
	feeds := writeFeeds(t, "CVE-2099-1001", debianFlaw("CVE-2099-1001", "important", "openssl", "3.0.2"), debianFlaw("CVE-2099-1002", "low", "bash", ""),
		debianFlaw("CVE-2099-1003", "critical", e.marks["exposedpackage"], ""), debianNotice("DSA-2099-1", "CVE-2099-1001", "openssl", "3.0.2"))
	e.Env = apptest.Start(t, apptest.Options{Minions: minions, Console: func(options *app.Options) { options.Feeds = feeds },
		Salt: func(config *salt.Config) { config.AllowRaw = true },
		Simulator: func(sim *saltsim.Options) {
			sim.MasterConfig = salt.EnableClientsLine + "\nexternal_auth:\n  file:\n    saltern: ['.*', '@runner', '@wheel']\n"
		}})
	awaitMatching(t, e.Env)
	// With its context over, the server ends a change stream after the first event, so it can be fetched like a page.
	over, end := context.WithCancel(t.Context())
	end()
	var err error
	e.server, err = web.NewServer(over, e.Console, web.Options{})
	apptest.Must(t, err)
	site, receiver := httptest.NewServer(e.server), httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(site.Close)
	t.Cleanup(receiver.Close)
	e.url = site.URL
	// An admin of its own builds the estate, so that no user under test owns any of it.
	apptest.Must(t, e.Accounts.ProvisionRole(t.Context(), "builder", "*:*"))
	e.admin = e.as("builder")
	apptest.Must(t, e.Accounts.ProvisionRole(t.Context(), estateScoped, estateScopedPermissions()...))

	e.visible = estateThings{"asset": "logo.svg", "poller": "keys", "password": apptest.Password, "receiver": receiver.URL, "holder": "holder", "day": "2026-01-04", "vulnerability": "CVE-2099-1001",
		"year": strconv.Itoa(e.Now().Year() + 1)}
	e.hidden = estateThings{}
	for _, name := range []string{"user", "session", "role", "destination", "mailer", "schedule"} {
		e.create(name, e.admin, e.visible, e.fresh())
	}
	maps.Copy(e.hidden, e.visible)
	e.pickMinions(e.visible, "web-1", "web-new", "web-twin", "openssl")
	e.pickMinions(e.hidden, e.mark("id"), e.mark("pendingid"), e.mark("twinid"), e.mark("package"))
	e.runJobs()
	e.runRollouts()
	// Everyone sees a preset, but not all that it names.
	e.create("preset", e.admin, e.hidden, e.fresh())
	e.visible["preset"] = e.hidden["preset"]
	for _, name := range []string{"group", "exclusion", "window", "freeze", "recurrence", "onboarding", "batch", "command", "policy", "exemption"} {
		e.create(name, e.admin, e.visible, e.fresh())
		if name == "batch" {
			// It has no name to mark.
			e.create(name, e.admin, e.hidden, e.fresh())
			continue
		}
		e.create(name, e.admin, e.hidden, e.mark(name))
	}
	mirrored := maps.Clone(e.visible)
	e.create("mirror", e.admin, mirrored, e.fresh())
	e.visible["mirror"], e.hidden["mirror"] = mirrored["mirror"], mirrored["mirror"]
	e.mixAndInvent()
	return e
}

func estateScopedPermissions() []string {
	return []string{"view:minion:web-*", "*:key:web-*", "*:job:web-*", "*:inventory:web-*", "view:rollout:web-*", "*:compliance:web-*",
		"plan:patch:web-*", "apply:patch:web-*", "reboot:patch:web-*", "downgrade:patch:web-*", "approve:patch:web-*", "execute:salt:*", "view:audit:*"}
}

func (e *estate) mark(field string) string {
	e.marks[field] = e.spell(field)
	return e.marks[field]
}

func (e *estate) fresh() string {
	e.count++
	return fmt.Sprint("thing", e.count)
}

// as signs in the user who is named after a role.
func (e *estate) as(role string) *webtest.Client {
	e.User(e.t, role)
	client := webtest.NewClient(e.t, e.url)
	client.SignIn(role, apptest.Password)
	return client
}

func (e *estate) minions() []saltsim.Minion {
	marked := apptest.Host(e.mark("id"))
	e.marks["address"] = "203.0.113.77"
	marked.Grains = map[string]any{"os": e.mark("os"), "os_family": "Debian", "osrelease": e.mark("release"), "kernelrelease": e.mark("kernel"),
		"saltversion": e.mark("saltversion"), "ipv4": []any{e.marks["address"]}, "fqdn": e.mark("fqdn") + ".example",
		e.mark("grainname"): e.mark("grainvalue")}
	marked.RebootReasons, marked.StaleServices = []string{e.mark("rebootreason")}, []string{e.mark("service")}
	marked.FixSource, marked.Repositories = "missing", []string{e.mark("repository")}
	marked.Sources = []saltsim.Repository{{ID: e.mark("repositoryid"), Name: e.mark("repositoryname"), URL: e.mark("repositoryurl"), KeyExpires: time.Now()}}
	marked.SupportEnd, marked.Holds = time.Now().AddDate(0, 1, 0).Format(time.DateOnly), []string{e.mark("hold")}
	// It shares openssl with the visible minions, but in other versions.
	marked.Packages = []saltsim.Package{
		{Name: "openssl", Installed: "1" + e.mark("installed"), Candidate: "2" + e.mark("candidate"), Security: true,
			Origin: e.mark("origin"), Advisories: []string{e.mark("advisory")}, CVEs: []string{e.mark("cve")}},
		{Name: e.mark("package"), Source: e.mark("source"), Installed: "1", Candidate: "2", Held: true, WithheldIn: e.mark("pinfile")},
		{Name: e.mark("currentpackage"), Installed: "1"},
	}
	cutOff := apptest.Host(e.mark("cutoffid"))
	cutOff.Sources = []saltsim.Repository{{ID: e.mark("deadrepository"), Problem: e.mark("repositoryproblem")}}
	cutOff.BootFull, cutOff.OldKernels = true, []string{e.mark("oldkernel")}
	unscannable, scanError := apptest.Host(e.mark("unscannedid")), e.mark("scanerror")
	unscannable.Override = func(call saltsim.Call) (saltsim.Return, bool) {
		return saltsim.Return{Value: scanError, Retcode: 1}, call.Function == "patchreport.status"
	}
	failing := apptest.Host(e.mark("failingid"))
	failing.Behaviour = saltsim.FailingPostinst
	failing.Packages = append(failing.Packages, saltsim.Package{Name: e.mark("exposedpackage"), Installed: "1" + e.mark("exposedversion")})
	return append(apptest.Hosts("web-1", "web-2"), marked, cutOff, unscannable, failing, estateTwin("web-twin"), estateTwin(e.mark("twinid")),
		saltsim.Minion{ID: "web-new", Key: saltsim.Pending}, saltsim.Minion{ID: e.mark("pendingid"), Key: saltsim.Pending},
		saltsim.Minion{ID: e.mark("rejectedid"), Key: saltsim.Rejected})
}

func estateTwin(id string) saltsim.Minion {
	return saltsim.Minion{ID: id, Synced: true, DeniedTwin: true}
}

func (e *estate) pickMinions(things estateThings, accepted, pending, twin, packageName string) {
	things["minion"], things["package"] = accepted, packageName
	e.pickKey(things, pending)
	e.pickTwin(things, twin)
}

func (e *estate) pickKey(things estateThings, id string) {
	things["key"], things["keyprint"] = id, e.Sim.Fingerprint(saltsim.Pending, id)
}

func (e *estate) pickTwin(things estateThings, id string) {
	things["twin"], things["twinprint"], things["oldprint"] = id, e.Sim.Fingerprint(saltsim.Denied, id), e.Sim.Fingerprint(saltsim.Accepted, id)
}

// post returns the id of what a request creates.
func (e *estate) post(client *webtest.Client, path string, body estateBody) string {
	e.t.Helper()
	return fmt.Sprint(webtest.Decode[estateBody](client.JSON(http.MethodPost, path, body).Want(http.StatusCreated))["id"])
}

// confirmed adds to a call the confirmation that its preview asks for.
func (e *estate) confirmed(call estateBody) estateBody {
	preview := webtest.Decode[jobsapi.CallPreview](e.admin.JSON(http.MethodPost, "/api/run/preview", call).Want(http.StatusOK))
	if confirmation := preview.Calls[0].Confirmation; confirmation != nil {
		call["confirmation"] = confirmation
	}
	return call
}

func (e *estate) runJobs() {
	id := e.hidden["minion"]
	run := func(function, argument string, ids ...string) string {
		call := e.confirmed(estateBody{"target": strings.Join(ids, ","), "target_type": "list", "fun": function, "args": []string{argument}})
		jid := webtest.Decode[jobsapi.StartedJob](e.admin.JSON(http.MethodPost, "/api/run", call).Want(http.StatusAccepted)).JID
		apptest.Eventually(e.t, function+" to end", func() bool {
			return webtest.Decode[jobsapi.Job](e.admin.Get("/api/jobs/"+jid)).Status == "complete"
		})
		return jid
	}
	e.Sim.Override(id, "test.echo", saltsim.Return{Value: estateBody{e.mark("outputkey"): e.mark("output")}})
	e.Sim.Override("web-1", "test.echo", saltsim.Return{Value: "my peer is " + id})
	e.Sim.Override(id, "state.sls", saltsim.Return{Retcode: 2, Value: estateBody{
		"pkg_|-" + e.mark("state") + "_|-a_|-installed": estateBody{"result": false, "comment": e.mark("statecomment"), "changes": estateBody{}}}})
	e.visible["job"], e.hidden["job"] = run("test.echo", "hello", "web-1"), run("test.echo", e.mark("argument"), id)
	e.mixed = estateThings{"job": run("test.echo", "ask "+id, "web-1", id)}
	run("state.sls", "app", "web-1", id)
}

func (e *estate) runRollouts() {
	await := func(id string, statuses ...string) {
		apptest.Eventually(e.t, fmt.Sprint("rollout ", id, " to be ", statuses), func() bool {
			return slices.Contains(statuses, webtest.Decode[rolloutapi.Rollout](e.admin.Get("/api/rollouts/"+id)).Status)
		})
	}
	plan := func(ids ...string) string {
		id := e.post(e.admin, "/api/rollouts", estateBody{"minion_ids": ids})
		await(id, "planned")
		return id
	}
	confirm := func(id, reference string) {
		e.admin.JSON(http.MethodPost, "/api/rollouts/"+id+"/apply", estateBody{"change_reference": reference, "confirm_real_apply": true}).Want(http.StatusAccepted)
	}
	id, failing := e.hidden["minion"], e.mark("failingid")
	halted := plan("web-2", failing)
	confirm(halted, "CHG-1")
	await(halted, "paused", "failed")
	e.mixed["halted"] = halted

	e.admin.JSON(http.MethodPut, "/api/settings/approvals", estateBody{"approval": "always"}).Want(http.StatusOK)
	e.visible["rollout"], e.visible["confirmed"] = plan("web-1"), plan("web-1")
	e.hidden["rollout"], e.hidden["confirmed"] = plan(id), plan(id)
	e.mixed["rollout"], e.mixed["confirmed"] = plan("web-1", id, failing), plan("web-1", id)
	confirm(e.visible["confirmed"], "CHG-2")
	confirm(e.hidden["confirmed"], e.mark("reference"))
	confirm(e.mixed["confirmed"], "CHG-3")
}

// create has owner make the named kind of thing, about the minions in things, and notes it there.
func (e *estate) create(name string, owner *webtest.Client, things estateThings, label string) {
	e.t.Helper()
	post := func(path string, body estateBody) { things[name] = e.post(owner, path, body) }
	groups := []any{estateNumber(things["group"])}
	switch name {
	case "user":
		post("/api/users", estateBody{"username": label})
		things[name] = label
	case "role":
		post("/api/roles", estateBody{"name": label, "permissions": []string{"view:minion:web-*"}})
		things[name] = label
	case "session", "token":
		apptest.Must(e.t, e.Accounts.ProvisionRole(e.t.Context(), things["holder"], "view:minion:web-*"))
		holder := e.as(things["holder"])
		things["token"] = e.post(holder, "/api/auth/tokens", estateBody{"name": label, "expires_in_days": 1})
		things["session"] = webtest.Decode[accountapi.SessionList](holder.Get("/api/users/" + things["holder"] + "/sessions")).Sessions[0].ID.String()
	case "destination":
		post("/api/notifications/destinations", estateBody{"name": label, "channel": "slack", "kinds": []string{"approval_needed", "paused", "finished"},
			"settings": estateBody{"allow_http": true}, "secrets": estateBody{"url": things["receiver"]}})
	case "mailer":
		post("/api/notifications/destinations", estateBody{"name": label, "channel": "mail", "kinds": []string{}, "settings": notifytest.NewSink(e.t).Settings})
	case "schedule":
		post("/api/compliance/schedules", estateBody{"name": label, "cadence": "weekly", "format": "html", "recipients": []string{"a@example.com"}, "destination_id": things["mailer"]})
	case "group":
		post("/api/groups", estateBody{"name": label, "minion_ids": []string{things["minion"]}})
		things["groupname"] = label
	case "mirror":
		e.create("group", owner, things, label)
		post("/api/mirrors", estateBody{"group": label, "repository": estateRepository, "reason": label})
	case "exclusion":
		post("/api/exclusions", estateBody{"pattern": "openss[l" + strconv.Itoa(e.count) + "]", "reason": label, "minion": things["minion"], "allow_no_match": true})
	case "window":
		post("/api/windows", estateBody{"name": label, "zone": "UTC", "weekdays": []string{"sunday"}, "opens": "01:00", "closes": "02:00", "group_ids": groups})
	case "freeze":
		post("/api/freezes", estateBody{"reason": label, "from": things["year"] + "-01-01T00:00", "until": things["year"] + "-01-02T00:00", "zone": "UTC", "group_ids": groups})
	case "recurrence":
		post("/api/recurrences", estateBody{"name": label, "search": fmt.Sprintf("id:%q", things["minion"]), "window_id": estateNumber(things["window"]), "lead_hours": 1,
			"change_reference": "CHG-1"})
	case "preset":
		post("/api/presets", estateBody{"name": label, "options": estateBody{"canaries": []string{things["minion"]}}})
	case "command":
		post("/api/run/saved", estateBody{"name": label, "shared": true, "target": things["minion"], "target_type": "list", "fun": "test.ping"})
	case "policy":
		post("/api/compliance/policies", estateBody{"name": label, "group_id": groups[0],
			"limits": estateBody{"security_days": 7, "other_days": 30, "reboot_days": 7, "scan_days": 3, "lists_days": 7, "warning_days": 1}})
	case "exemption":
		things[name] = e.askExemption(owner, label, things["minion"])
	case "onboarding":
		e.upload(owner, things, label, things["key"])
	case "batch":
		form := url.Values{"action": {"reject"}, "key": {"pending " + things["keyprint"] + " " + ui.EncodeName("default", things["key"])}}
		things[name] = path.Base(owner.Form("/keys/bulk", form).Want(http.StatusSeeOther).Header.Get("Location"))
	default:
		e.t.Fatalf("the estate cannot create a %s", name)
	}
}

func (e *estate) askExemption(owner *webtest.Client, label string, ids ...string) string {
	e.t.Helper()
	return e.post(owner, "/api/compliance/exemptions", estateBody{"minion_ids": ids, "package": "openssl", "allow_no_match": true, "reason": label, "owner": label, "last_day": e.visible["year"] + "-01-01"})
}

func estateNumber(id string) json.Number {
	return json.Number(cmp.Or(id, "0"))
}

func (e *estate) upload(owner *webtest.Client, things estateThings, label string, ids ...string) {
	e.t.Helper()
	var list strings.Builder
	for _, id := range ids {
		list.WriteString(`"` + strings.ReplaceAll(id, `"`, `""`) + "\"\n")
	}
	review := webtest.Decode[keysapi.OnboardingReview](owner.Do(http.MethodPost, "/api/onboardings?name="+url.QueryEscape(label), "text/plain",
		strings.NewReader(list.String())).Want(http.StatusCreated))
	things["onboarding"], things["offer"] = fmt.Sprint(review.ID), *cmp.Or(review.All.Token, new(""))
}

// mixAndInvent completes the mixed things from the visible ones, and the absent ones from the hidden.
func (e *estate) mixAndInvent() {
	e.upload(e.admin, e.mixed, "Both", e.visible["key"], e.hidden["key"], e.mark("expectedid"))
	e.mixed["group"] = e.post(e.admin, "/api/groups", estateBody{"name": "Both", "minion_ids": []string{"web-1", e.hidden["minion"], e.mark("listedid")}})
	e.post(e.admin, "/api/groups", estateBody{"name": "Found", "search": fmt.Sprintf("%q", e.mark("groupsearch"))})
	e.mixed["exemption"] = e.post(e.admin, "/api/compliance/exemptions", estateBody{"minion_ids": []string{"web-1", e.hidden["minion"]},
		"package": "openssl", "reason": e.mark("sharedreason"), "last_day": e.visible["year"] + "-01-01"})
	e.post(e.admin, "/api/exclusions", estateBody{"pattern": "opens*", "reason": e.mark("ruledout"), "group": e.hidden["groupname"]})
	e.post(e.admin, "/api/windows", estateBody{"name": "Both", "zone": "UTC", "weekdays": []string{"sunday"}, "opens": "01:00", "closes": "02:00",
		"group_ids": []any{estateNumber(e.visible["group"]), estateNumber(e.hidden["group"])}})
	// Only an exemption that is in force shows in the evidence.
	manager := e.as("manager")
	for _, id := range []string{e.mixed["exemption"], e.hidden["exemption"]} {
		manager.JSON(http.MethodPost, "/api/compliance/exemptions/"+id+"/approve", nil).Want(http.StatusOK)
	}
	for name, value := range e.visible {
		e.mixed[name] = cmp.Or(e.mixed[name], value)
	}
	e.absent = maps.Clone(e.hidden)
	for _, name := range []string{"rollout", "confirmed", "exclusion", "recurrence", "onboarding", "batch", "command", "exemption", "group", "window", "freeze", "policy"} {
		e.absent[name] = "9999"
	}
	maps.Copy(e.absent, estateThings{"minion": "db-none", "key": "db-none", "twin": "db-none", "package": "none", "job": "20200101000000000000"})
}
