//go:build !quick

package web_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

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
