package web_test

import (
	"encoding/csv"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	fleetapi "github.com/saltern/saltern/web/api/fleet"
	groupapi "github.com/saltern/saltern/web/api/group"
	"github.com/saltern/saltern/web/webtest"
)

// minionLinks returns the addresses of the links whose text starts with label.
func minionLinks(page webtest.Reply, label string) (paths []string) {
	link := regexp.MustCompile(`<a [^>]*?href="([^"]*)"[^>]*>` + regexp.QuoteMeta(html.EscapeString(label)))
	for _, match := range link.FindAllStringSubmatch(page.Body, -1) {
		paths = append(paths, html.UnescapeString(match[1]))
	}
	return paths
}

func minionExport(t *testing.T, client *webtest.Client, query string) [][]string {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(client.Get("/minions.csv?" + query).Want(http.StatusOK).Body)).ReadAll()
	apptest.Must(t, err)
	return rows[1:]
}

func TestMinionPagesAndAPI(t *testing.T) {
	t.Parallel()
	odd := []string{"lab box", "a/b", "100%", "%2F", "*", "..", ".", "-", `<img src=x onerror="x">`, "a,b", "q?x#y", "=1+1", "é+é", "x/grains"}
	minions := apptest.Hosts(odd...)
	for i := range minions {
		minions[i].Grains = map[string]any{"marker": fmt.Sprint("odd-", i, "."), "long": slices.Repeat([]any{"an entry of a long list"}, 200)}
	}
	big := apptest.Host("big")
	big.Grains = map[string]any{"blob": strings.Repeat("x", 3<<20), "<script>": "<script>", "os": "Ubuntu", "os_family": "Debian"}
	minions = append(minions, big, saltsim.Minion{ID: "unscanned"})
	for i := range 60 {
		minions = append(minions, saltsim.Minion{ID: fmt.Sprintf("new-%02d", i), Key: saltsim.Pending})
	}
	env := apptest.Start(t, apptest.Options{Minions: minions})
	site := webtest.Serve(t, env.Console, web.Options{})

	t.Run("any id has a page, a panel, grains and a JSON route", func(t *testing.T) {
		viewer := site.As(t, "viewer")
		for i, id := range odd {
			marker := fmt.Sprint("odd-", i, ".")
			list := viewer.Get("/minions?q=marker:" + marker).Want(http.StatusOK)
			path := minionLinks(list, id)[0]
			page := viewer.Get(path).Want(http.StatusOK, marker, "<h1>"+html.EscapeString(id)+"</h1>")
			grains := viewer.Get(minionLinks(page, "Open (")[0]).Want(http.StatusOK, "of 200")
			viewer.Get(minionLinks(grains, "Next")[0]).Want(http.StatusOK, "51–100 of 200")
			panel := viewer.Get("/minions?open="+url.QueryEscape(id)).Want(http.StatusOK, marker)
			if strings.Contains(list.Body+page.Body+grains.Body+panel.Body, "<img src=x") {
				t.Errorf("%s reaches the page as markup", id)
			}
			for _, route := range []string{"/api" + path, "/api/minions/" + url.PathEscape(id)} {
				if got := webtest.Decode[fleetapi.MinionDetail](viewer.Get(route).Want(http.StatusOK, marker)); got.ID != id {
					t.Errorf("%s is %q, want %q", route, got.ID, id)
				}
			}
		}
	})

	t.Run("megabytes of grains stay off the page", func(t *testing.T) {
		viewer := site.As(t, "viewer")
		page := viewer.Get("/minions/big").Want(http.StatusOK, "KiB in the download", "&lt;script&gt;")
		if len(page.Body) > 100_000 {
			t.Errorf("the page has %d bytes", len(page.Body))
		}
		if grains := webtest.Decode[map[string]any](viewer.Get("/minions/big/grains.json").Want(http.StatusOK)); grains["blob"] != big.Grains["blob"] {
			t.Error("the download lacks the whole grain")
		}
	})

	t.Run("a mistake keeps what was typed", func(t *testing.T) {
		viewer := site.As(t, "viewer")
		viewer.Get("/minions?q=reboot:maybe").Want(http.StatusOK, `value="reboot:maybe"`, "reboot takes yes or no")
		viewer.Get("/api/minions?q=reboot:maybe").Want(http.StatusUnprocessableEntity, `"code":"bad_search"`)
		viewer.Get("/minions?open=gone").Want(http.StatusOK, "Minion not found", "new-00")
	})

	t.Run("the export has every page of the view, and is audited", func(t *testing.T) {
		viewer := site.As(t, "viewer")
		if rows := minionExport(t, viewer, "status=pending&sort=-id&page=2"); len(rows) != 60 || rows[0][0] != "new-59" {
			t.Errorf("got %d rows from %s, want 60 from new-59", len(rows), rows[0][0])
		}
		figures := map[string]string{}
		for _, row := range minionExport(t, viewer, "q=status:online") {
			figures[row[0]] = strings.Join(row[18:22], " ")
		}
		for id, want := range map[string]string{"lab box": "2 1 no no", "a,b": "2 1 no no", "'=1+1": "2 1 no no", "unscanned": "unknown unknown unknown unknown"} {
			if figures[id] != want {
				t.Errorf("%s has %q, want %q", id, figures[id], want)
			}
		}
		query := audit.Query{Action: "minion.export", Username: "viewer", Result: audit.Succeeded}
		if _, total, err := env.Audit.List(t.Context(), env.User(t, "admin"), query); err != nil || total != 2 {
			t.Errorf("%d exports are recorded (%v), want 2", total, err)
		}
	})

	t.Run("the JSON has Halite's fields", func(t *testing.T) {
		viewer := site.As(t, "viewer")
		has := func(object any, want map[string]string) {
			t.Helper()
			fields, _ := object.(map[string]any)
			for name, kind := range want {
				if value, present := fields[name]; !present || fmt.Sprintf("%T", value) != kind {
					t.Errorf("%s is %#v (present: %t), want a %s", name, value, present, kind)
				}
			}
		}
		const text, null = "string", "<nil>"
		all := webtest.Decode[map[string]any](viewer.Get("/api/minions").Want(http.StatusOK, `"total":76`))
		has(all, map[string]string{"minions": "[]interface {}", "last_refreshed_at": text, "is_stale": "bool"})
		rows := webtest.Decode[struct{ Minions []any }](viewer.Get("/api/minions?q=big,new-&limit=2").Want(http.StatusOK, `"total":61`)).Minions
		has(rows[0], map[string]string{"id": text, "status": text, "os": text, "os_family": text})
		has(rows[1], map[string]string{"id": text, "ip": null, "os": null, "os_family": null, "osrelease": null, "saltversion": null})
		has(webtest.Decode[any](viewer.Get("/api/minions/new-00").Want(http.StatusOK, `"status":"pending"`)),
			map[string]string{"id": text, "ip": null, "grains": null, "last_refreshed_at": text, "is_stale": "bool"})
		viewer.Get("/api/minions?q=nothing").Want(http.StatusOK, `"minions":[]`)
		viewer.Get("/api/minions/gone").Want(http.StatusNotFound, `"detail":"Minion not found"`)
		site.Anonymous(t).Get("/api/minions").Want(http.StatusUnauthorized)
	})

	t.Run("groups are edited by form and by JSON", func(t *testing.T) {
		admin, operator := site.As(t, "admin"), site.As(t, "operator")
		admin.Form("/settings/groups", url.Values{"name": {""}, "list": {"kept <text>"}}).Want(http.StatusUnprocessableEntity, "kept &lt;text&gt;", "a name")
		edit := admin.Form("/settings/groups", url.Values{"name": {"<b> & co"}, "list": {"lab box\r\nbig, typo"}}).Want(http.StatusSeeOther).Header.Get("Location")
		admin.Get(edit).Want(http.StatusOK, "Not known: 1 id", "&#34;lab box&#34;")
		members := minionLinks(admin.Get("/settings/groups").Want(http.StatusOK, "&lt;b&gt; &amp; co"), "2 minions")[0]
		operator.Get("/api"+members).Want(http.StatusOK, `"total":2`)
		operator.Get("/settings/groups").Want(http.StatusForbidden)
		operator.Form(edit, url.Values{"name": {"x"}, "list": {"big"}}).Want(http.StatusForbidden)
		operator.Form(edit+"/delete", nil).Want(http.StatusForbidden)
		admin.Form(edit+"/delete", nil).Want(http.StatusSeeOther)

		created := webtest.Decode[groupapi.Group](admin.JSON(http.MethodPost, "/api/groups", groupapi.GroupDraft{Name: "new", Search: "status:pending"}).
			Want(http.StatusCreated, `"member_count":60`))
		path := fmt.Sprint("/api/groups/", created.ID)
		admin.JSON(http.MethodPut, path, groupapi.GroupDraft{Name: "new", MinionIDs: []string{"*"}}).Want(http.StatusOK, `"member_count":1`, `"kind":"list"`)
		operator.Get("/api/groups").Want(http.StatusOK, `"total":1`)
		operator.JSON(http.MethodDelete, path, nil).Want(http.StatusForbidden)
		admin.JSON(http.MethodDelete, path, nil).Want(http.StatusNoContent)
		admin.Get(path).Want(http.StatusNotFound)
	})

}

func TestMinionKnownToTwoMastersNeedsItsMaster(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web"),
		OtherMasters: map[string][]saltsim.Minion{"east": {{ID: "web", Key: saltsim.Pending}}}})
	viewer := webtest.Serve(t, env.Console, web.Options{}).As(t, "viewer")
	viewer.Get("/api/minions/web").Want(http.StatusConflict)
	viewer.Get("/api/minions/web?master=east").Want(http.StatusOK, `"status":"pending"`)
	viewer.Get(minionLinks(viewer.Get("/minions?q=master:east"), "web")[0]).Want(http.StatusOK, "Its key is pending")
	viewer.Get("/minions?open=web&open_master=east").Want(http.StatusOK, "Its key is pending")
}
