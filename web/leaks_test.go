package web_test

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	accountapi "github.com/saltern/saltern/web/api/account"
	"github.com/saltern/saltern/web/webtest"
)

const leakPart = "hush"

// leakMark is spelt the same in a page, an address, JSON and CSV. No mark contains another.
func leakMark(field string) string { return leakPart + field + "0" }

func TestNothingOfAHiddenMinionLeaks(t *testing.T) {
	t.Parallel()
	e := startEstate(t, leakMark)
	scoped := e.as(estateScoped)
	leakWatchChanges(t, e, scoped)
	e.Stop()
	// The first bytes, because a page may shorten a fingerprint.
	for field, fingerprint := range map[string]string{"fingerprint": e.Sim.Fingerprint(saltsim.Accepted, e.hidden["minion"]),
		"pendingprint": e.hidden["keyprint"], "deniedprint": e.hidden["twinprint"]} {
		e.marks[field] = fingerprint[:14]
	}
	e.marks["jid"] = e.hidden["job"]

	unseen := maps.Clone(e.marks)
	for page := range e.crawl(e.as("admin"), leakPart) {
		for _, field := range leaksIn(page, unseen) {
			delete(unseen, field)
		}
		if len(unseen) == 0 {
			break
		}
	}
	if len(unseen) > 0 {
		t.Errorf("even an admin never sees %v, so their absence proves nothing", slices.Sorted(maps.Keys(unseen)))
	}

	search := func(who string, client *webtest.Client) {
		shown := 0
		for page := range e.crawl(client, leakPart) {
			if strings.Contains(page.Body, "web-1") {
				shown++
			}
			if fields := leaksIn(page, e.marks); len(fields) > 0 {
				at := max(0, strings.Index(page.Body, e.marks[fields[0]])-80)
				t.Errorf("%s shows %s the hidden %v: %.200s", page.address, who, fields, page.Body[at:])
			}
		}
		if shown == 0 {
			t.Errorf("%s saw nothing of their own minions either", who)
		}
	}
	search(estateScoped, scoped)
	leakCompareSearches(t, e, scoped)

	// Whoever edits settings sees every group and what is set for it, but still nothing of the minions.
	for _, field := range []string{"groupsearch", "group", "window", "freeze", "policy", "ruledout"} {
		delete(e.marks, field)
	}
	apptest.Must(t, e.Accounts.ProvisionRole(t.Context(), "web-admin",
		append(estateScopedPermissions(), "edit:settings:*", "manage_user:user:*", "manage_role:role:*", "execute:raw:*")...))
	search("web-admin", e.as("web-admin"))
}

// leaksIn names the marks in a reply, other than those that the request itself sent.
func leaksIn(page crawled, marks map[string]string) (fields []string) {
	text := strings.ToLower(fmt.Sprint(page.Header) + page.Body)
	for field, mark := range marks {
		escaped := strings.ToLower(url.QueryEscape(mark))
		if (strings.Contains(text, mark) || strings.Contains(text, escaped)) && !strings.Contains(strings.ToLower(page.address), escaped) {
			fields = append(fields, field)
		}
	}
	return fields
}

// leakCompareSearches checks that not even a count tells a right guess from a wrong one.
func leakCompareSearches(t *testing.T, e *estate, client *webtest.Client) {
	moment := regexp.MustCompile(`"day":"[^"]*","at":"[^"]*"`)
	for _, search := range strings.Fields(`/api/minions?q=$id /api/minions?q=os:$os /api/minions?q=package:$package
		/api/keys?q=$pendingid /api/patches?q=$id /api/packages?q=$package /api/packages?q=$source /api/packages?q=$cve /api/packages?q=$advisory
		/api/packages/openssl?version=1$installed /api/jobs?q=$id /api/jobs?q=$argument /api/jobs?minion=$id /api/jobs?q=$output
		/api/compliance/hosts?q=$id /api/compliance/hosts?by=grain:os&key=$os /api/compliance/findings?minion=$id /api/compliance/findings?about=$cve
		/api/compliance/burn-down?about=$package /api/compliance/burn-down?about=$source /api/compliance/burn-down?about=$cve
		/api/minions?q=group:$group /api/minions?q=-group:$group /api/patches?q=group:$group /api/search?q=$group /api/search?q=$fqdn.example
		/api/vulnerabilities?q=$exposedpackage /api/vulnerabilities?minions=$failingid /api/vulnerabilities/not-known?minions=$id /api/search?q=$exposedpackage
		/api/audit?q=$id /api/audit?minion=$id /api/audit?q=$reference
		/api/search?q=$id /api/search?q=$package /api/search?q=$cve /api/search?q=$reference`) {
		wrong := estateThings{}
		for field, mark := range e.marks {
			wrong[field] = strings.Replace(mark, leakPart, "none", 1)
		}
		hit, miss := client.Get(routeAddress(search, e.marks)), client.Get(routeAddress(search, wrong))
		hit.Body, miss.Body = moment.ReplaceAllString(hit.Body, ""), moment.ReplaceAllString(miss.Body, "")
		if hit.Status != miss.Status || strings.ReplaceAll(hit.Body, leakPart, "none") != miss.Body {
			t.Errorf("%s tells a right guess, %.300s, from a wrong one, %.300s", search, hit.Body, miss.Body)
		}
	}
}

// leakWatchChanges reads the change stream while a hidden key arrives.
func leakWatchChanges(t *testing.T, e *estate, client *webtest.Client) {
	token := webtest.Decode[accountapi.CreatedToken](client.JSON(http.MethodPost, "/api/auth/tokens", accountapi.NewToken{Name: "Stream", Days: 1}).Want(http.StatusCreated))
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	defer cancel()
	address := webtest.Serve(t, e.Console, web.Options{}).URL + "/changes?topics=" + string(fleet.TopicKeys)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	apptest.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+token.Secret)
	response, err := http.DefaultClient.Do(request)
	apptest.Must(t, err)
	defer func() { _ = response.Body.Close() }()

	id := e.mark("lateid")
	e.Sim.Add(saltsim.Minion{ID: id, Key: saltsim.Pending})
	e.admin.JSON(http.MethodPost, "/api/settings/pollers/keys/run", nil).Want(http.StatusAccepted)
	wordless := regexp.MustCompile(`^(|:|retry: \d+|event: access|data: ` + regexp.QuoteMeta(e.User(t, estateScoped).Digest()) + `)$`)
	lines := bufio.NewScanner(response.Body)
	// The first event comes with the connection.
	for events := 0; events < 2; {
		if !lines.Scan() {
			t.Fatalf("the change stream ended early: %v", lines.Err())
		}
		if line := lines.Text(); line == "data: changed" {
			events++
		} else if !wordless.MatchString(line) {
			t.Fatalf("the change stream says %q", line)
		}
	}
	apptest.Eventually(t, "the late key", func() bool { return strings.Contains(e.admin.Get("/api/keys").Body, id) })
}
