package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/api"
	"github.com/saltern/saltern/web/webtest"
)

func TestEveryFailureHasOneShape(t *testing.T) {
	t.Parallel()
	site := serve(t)
	admin, viewer := site.As(t, "admin"), site.As(t, "viewer")
	const private = "not-to-be-repeated"
	group := func(client *webtest.Client, contentType, body string) webtest.Reply {
		return client.Do(http.MethodPost, "/api/groups", contentType, strings.NewReader(body))
	}
	const asJSON, web = "application/json", `{"name":"web","search":"web"}`
	group(admin, asJSON, web).Want(http.StatusCreated)
	for name, c := range map[string]struct {
		reply  webtest.Reply
		status int
		// field is where a malformed request is wrong. Other failures have a sentence.
		code, field string
	}{
		"no user":          {group(site.Anonymous(t), asJSON, web), http.StatusUnauthorized, "unauthenticated", ""},
		"no permission":    {group(viewer, asJSON, web), http.StatusForbidden, "forbidden", ""},
		"no such thing":    {admin.Get("/api/groups/9"), http.StatusNotFound, "not_found", ""},
		"no such route":    {admin.Get("/api/nothing"), http.StatusNotFound, "not_found", ""},
		"a refused value":  {admin.Get("/api/minions?q=reboot:maybe"), http.StatusUnprocessableEntity, "bad_search", ""},
		"another format":   {group(admin, "text/plain", web), http.StatusUnsupportedMediaType, "unsupported_media_type", ""},
		"a bad id":         {admin.Get("/api/groups/" + private), http.StatusUnprocessableEntity, "invalid_request", "path.id"},
		"no body":          {group(admin, asJSON, ""), http.StatusUnprocessableEntity, "invalid_request", "body"},
		"broken JSON":      {group(admin, asJSON, `{"name":"`+private), http.StatusUnprocessableEntity, "invalid_request", "body"},
		"a wrong type":     {group(admin, asJSON, `{"name":["`+private+`"]}`), http.StatusUnprocessableEntity, "invalid_request", "body.name"},
		"an unknown field": {group(admin, asJSON, `{"name":"db","serach":"`+private+`"}`), http.StatusUnprocessableEntity, "invalid_request", "body.serach"},
	} {
		if c.reply.Status != c.status || c.reply.Header.Get("Content-Type") != asJSON || strings.Contains(c.reply.Body, private) {
			t.Errorf("%s: status %d as %s, want %d as JSON and without what was sent: %s", name, c.reply.Status, c.reply.Header.Get("Content-Type"), c.status, c.reply.Body)
			continue
		}
		body := webtest.Decode[api.Error](c.reply)
		sentence, _ := body.Detail.(string)
		if location := `"loc":["` + strings.ReplaceAll(c.field, ".", `","`) + `"]`; body.Code != c.code || (sentence == "") != strings.Contains(c.reply.Body, location) {
			t.Errorf("%s: got %s, want the code %s, and a sentence or the field %q", name, c.reply.Body, c.code, c.field)
		}
	}
}

func TestAnInternalFailureKeepsItsCauseToItself(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true})
	admin := webtest.Serve(t, env.Console, web.Options{}).As(t, "admin")
	_, err := env.DB.Exec(t.Context(), "ALTER TABLE notify_deliveries RENAME TO unreadable")
	apptest.Must(t, err)
	if reply := admin.Get("/api/notifications/deliveries").Want(http.StatusInternalServerError, `"code":"internal"`); strings.Contains(reply.Body, "notify_deliveries") {
		t.Errorf("the answer gives the cause away: %s", reply.Body)
	}
}
