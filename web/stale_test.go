package web_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/web"
	jobsapi "github.com/saltern/saltern/web/api/jobs"
	"github.com/saltern/saltern/web/webtest"
)

// shownRevision returns what the edit form at a path would send as seen, if there is one.
func (e *estate) shownRevision(path string) string {
	if found := regexp.MustCompile(`name="seen" value="([^"]*)"`).FindStringSubmatch(e.admin.Get(routeAddress(path, e.visible)).Body); found != nil {
		return html.UnescapeString(found[1])
	}
	return ""
}

func TestEveryEditRefusesAnotherRevisionAndTakesItsOwn(t *testing.T) {
	t.Parallel()
	e := startEstate(t, leakMark)
	// The estate's own admin has a role of another name, and one admin must remain.
	e.User(t, "admin")
	e.Stop()
	e.admin.Get("/api/compliance/summary").Want(http.StatusOK)
	walk, rules := routeWalk{estate: e}, routeRules(t)
	refused := func(rule routeRule, send func() webtest.Reply) webtest.Reply {
		before := fmt.Sprint(walk.state())
		reply := send()
		if reply.Status != http.StatusPreconditionFailed || fmt.Sprint(walk.state()) != before {
			t.Errorf("%s on another revision: status %d, want 412 and no change: %s", rule, reply.Status, routeExcerpt(reply))
		}
		return reply
	}
	matching := func(rule routeRule, etag string) webtest.Reply {
		e.admin.Header.Set("If-Match", etag)
		defer e.admin.Header.Del("If-Match")
		return e.send(e.admin, "builder", rule, e.visible)
	}

	var edits, forms int
	for _, rule := range rules {
		if rule.method == http.MethodPut || rule.method == http.MethodPatch {
			edits++
			etag := func() string { return e.admin.Get(routeAddress(rule.path, e.visible)).Header.Get("ETag") }
			refused(rule, func() webtest.Reply { return matching(rule, `"another"`) })
			if reply := matching(rule, "W/"+etag()); reply.Status != http.StatusOK || reply.Header.Get("ETag") != etag() || etag() == "" {
				t.Errorf("%s on its own revision: status %d and ETag %s, want 200 and %s", rule, reply.Status, reply.Header.Get("ETag"), etag())
			}
		}
		if rule.method == http.MethodDelete {
			refused(rule, func() webtest.Reply { return matching(rule, `"another"`) })
		}
		hasPage := slices.ContainsFunc(rules, func(other routeRule) bool { return other.method == http.MethodGet && other.path == rule.path })
		if rule.method == http.MethodPost && hasPage && e.shownRevision(rule.path) != "" {
			forms++
			post := func(seen string) webtest.Reply {
				based := rule
				based.body += "&seen=" + url.QueryEscape(seen)
				return e.send(e.admin, "builder", based, e.visible)
			}
			refused(rule, func() webtest.Reply { return post("{}") }).Want(http.StatusPreconditionFailed, "Someone changed this after you opened it")
			if reply := post(e.shownRevision(rule.path)); reply.Status != http.StatusSeeOther {
				t.Errorf("%s on its own revision: status %d: %s", rule, reply.Status, routeExcerpt(reply))
			}
		}
	}
	// The daily refresh is a button that names its value, and needs no form.
	if edits == 0 || forms != edits-1 {
		t.Errorf("%d forms say which revision they show, and the API has %d edits", forms, edits)
	}
}

func TestOfManyEditsOfOneRevisionOnlyOneIsSaved(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true})
	admin := webtest.Serve(t, env.Console, web.Options{}).As(t, "admin")
	admin.Header.Set("If-Match", admin.Get("/api/settings/jobs").Header.Get("ETag"))
	statuses := make([]int, 6)
	var edits sync.WaitGroup
	for i := range statuses {
		edits.Go(func() {
			statuses[i] = admin.JSON(http.MethodPut, "/api/settings/jobs", jobsapi.JobRetention{Days: 40 + i, OutputDays: 1}).Status
		})
	}
	edits.Wait()
	if slices.Sort(statuses); !slices.Equal(statuses, []int{200, 412, 412, 412, 412, 412}) {
		t.Errorf("got %v, want one saved", statuses)
	}
}

func TestBrowserRefusesAFormThatWasOvertaken(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1", "web-2", "web-3")})
	other := env.User(t, "admin")
	saved, err := env.Groups.Create(t.Context(), other, group.Draft{Name: "web", Pasted: "web-1"})
	apptest.Must(t, err)
	members := func() string {
		now, err := env.Groups.Get(t.Context(), other, saved.ID)
		apptest.Must(t, err)
		return strings.Join(now.MinionIDs, " ")
	}
	b := webtest.Serve(t, env.Console, web.Options{}).Browse(t, "admin")
	b.Open(fmt.Sprint("/settings/groups/", saved.ID))
	webtest.Evaluate[string](b, `document.querySelector("#group textarea").value = "web-1 web-3"`)

	_, err = env.Groups.Update(t.Context(), other, saved.ID, group.Draft{Name: "front", Pasted: "web-1 web-2"})
	apptest.Must(t, err)
	// Neither a live update nor a refusal for another reason makes the form pass for fresh.
	b.WaitFor("main h2", "front")
	webtest.Evaluate[string](b, `document.querySelector("#name").value = " "`)
	b.Click("#group button.primary")
	b.WaitFor("#refusal", "name")
	b.Type("#name", "mine")
	b.Click("#group button.primary")
	b.WaitFor("#overtaken", "Minions", "web-2", "Name", "front")
	if typed := webtest.Evaluate[string](b, `document.querySelector("#group textarea").value`); typed != "web-1 web-3" || members() != "web-1 web-2" {
		t.Fatalf("the form holds %q and the group %q, want both as they were", typed, members())
	}

	webtest.Evaluate[string](b, `document.querySelector("#group textarea").value += " web-2"`)
	b.Click("#group button.primary")
	b.WaitFor(".notice", "Saved mine, with 3 minions")

	b.Open(fmt.Sprint("/settings/groups/", saved.ID))
	b.Type("#list", "web-4 ")
	apptest.Must(t, env.Groups.Delete(t.Context(), other, saved.ID))
	b.WaitFor("#trouble", "Someone has deleted this")
	if typed := webtest.Evaluate[string](b, `document.getElementById("list").value`); !strings.Contains(typed, "web-4") {
		t.Errorf("the form of a deleted group holds %q, want what was typed", typed)
	}
	b.TakeErrors()
}
