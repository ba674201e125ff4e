package web_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/web"
	notifyapi "github.com/saltern/saltern/web/api/notify"
	"github.com/saltern/saltern/web/webtest"
)

func TestNotificationPagesAndRoutes(t *testing.T) {
	t.Parallel()
	const page, routes, secret = "/settings/notifications", "/api/notifications/destinations", "never-shown-again"
	var arrived atomic.Int32
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/"+secret || arrived.Add(1) > 1 {
			w.WriteHeader(http.StatusGone)
		}
	}))
	t.Cleanup(hook.Close)
	site := webtest.Serve(t, apptest.Start(t, apptest.Options{Stopped: true}).Console, web.Options{})
	admin, operator := site.As(t, permit.Admin), site.As(t, "operator")

	admin.Get(page).Want(http.StatusOK, "No destinations yet")
	form := url.Values{"name": {"<b>Pager"}, "channel": {"webhook"}, "url": {hook.URL + "/" + secret}, "signing_secret": {secret}, "paused": {"yes"}}
	shown := []webtest.Reply{admin.Form(page, form).Want(http.StatusUnprocessableEntity, "not https", "&lt;b&gt;Pager")}
	form.Set("allow_http", "yes")
	operator.Form(page, form).Want(http.StatusForbidden)
	admin.Form(page, form)
	id := "/" + webtest.Decode[notifyapi.DestinationList](admin.Get(routes)).Destinations[0].ID.String()
	admin.Form(page+id+"/test", nil)

	changed := map[string]any{"name": "Pager", "channel": "webhook", "kinds": []string{"finished"}, "settings": map[string]any{"allow_http": true}}
	shown = append(shown,
		admin.JSON(http.MethodPut, routes+id, changed).Want(http.StatusOK, `"kinds":["finished"]`),
		admin.JSON(http.MethodPost, routes+id+"/test", nil).Want(http.StatusServiceUnavailable, "410 Gone"),
		admin.JSON(http.MethodPost, routes, map[string]any{"name": "Bad", "secrets": map[string]any{"url": secret, "typo": 1}}).Want(http.StatusUnprocessableEntity),
		admin.Get(page).Want(http.StatusOK, "Rollout finished", "Delivered", "410 Gone"),
		admin.Get(page+id).Want(http.StatusOK, "Delete Pager"),
		admin.Get(routes+id).Want(http.StatusOK, "Pager"),
		admin.Get("/api/notifications/deliveries").Want(http.StatusOK, `"state":"delivered"`, `"state":"failed"`),
		admin.Get("/api/audit").Want(http.StatusOK, "notification.update"))
	for _, reply := range shown {
		if strings.Contains(reply.Body, secret) {
			t.Errorf("a secret is shown in %s", reply.Body)
		}
	}
	for _, path := range []string{page, page + "/new", page + id, routes, routes + id, "/api/notifications/deliveries"} {
		operator.Get(path).Want(http.StatusForbidden)
	}
	admin.JSON(http.MethodDelete, routes+id, nil).Want(http.StatusNoContent)
	admin.Get(page + id).Want(http.StatusNotFound)
	admin.JSON(http.MethodPost, routes, map[string]any{"name": "Ops", "channel": "mail", "kinds": []string{}, "settings": map[string]any{
		"host": "smtp.example.com", "from": "saltern@example.com", "to": []string{"ops@example.com"}}}).Want(http.StatusCreated, `"port":587,"security":"starttls"`)
}

func TestADestinationKeepsItsGroupsUnlessTheyAreChanged(t *testing.T) {
	t.Parallel()
	const page, routes = "/settings/notifications", "/api/notifications/destinations"
	env := apptest.Start(t, apptest.Options{Stopped: true})
	admin := webtest.Serve(t, env.Console, web.Options{}).As(t, permit.Admin)
	admin.JSON(http.MethodPost, "/api/groups", map[string]any{"name": "web", "search": "web"}).Want(http.StatusCreated)

	form := url.Values{"name": {"Web team"}, "channel": {"mail"}, "host": {"127.0.0.1"}, "from": {"a@example.com"}, "to": {"b@example.com"}, "overdue": {"yes"}, "group": {"1", "7"}}
	admin.Form(page, form).Want(http.StatusUnprocessableEntity, "There is no group 7.", `value="1" checked`, `value="7" checked`, "Group deleted")
	form.Set("group", "1")
	admin.Form(page, form)
	admin.Get(page).Want(http.StatusOK, "Hosts overdue", "No minions")
	admin.JSON(http.MethodDelete, "/api/groups/1", nil).Want(http.StatusConflict, "The destination Web team is limited to web.")

	one := routes + "/" + webtest.Decode[notifyapi.DestinationList](admin.Get(routes)).Destinations[0].ID.String()
	body := map[string]any{"name": "Web", "channel": "mail", "kinds": []string{"missed"},
		"settings": map[string]any{"host": "127.0.0.1", "from": "a@example.com", "to": []string{"b@example.com"}}}
	admin.JSON(http.MethodPut, one, body).Want(http.StatusOK, `"group_ids":[1]`, `"digest":false`)
	body["name"] = "Another"
	admin.JSON(http.MethodPost, routes, body).Want(http.StatusCreated, `"group_ids":[]`, `"digest":true`)
	body["name"], body["group_ids"], body["digest"] = "Web", []int{}, true
	admin.JSON(http.MethodPut, one, body).Want(http.StatusOK, `"group_ids":[]`, `"digest":true`)
}
