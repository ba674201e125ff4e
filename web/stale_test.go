package web_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"testing"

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
			refused(rule, func() webtest.Reply { return post(`{"Groups":["0"]}`) }).Want(http.StatusPreconditionFailed, "Someone changed this after you opened it")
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
