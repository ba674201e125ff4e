package api_test

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/web"
	jobsapi "github.com/saltern/saltern/web/api/jobs"
	"github.com/saltern/saltern/web/webtest"
)

func TestTheReferenceHasEveryRoute(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1")})
	site := webtest.Serve(t, env.Console, web.Options{})
	viewer := site.As(t, "viewer")
	viewer.Get("/settings/account").Want(http.StatusOK, `href="/api-reference"`)
	site.Anonymous(t).Get("/api/openapi.json").Want(http.StatusOK, `"openapi":"3.1.0"`, `"name":"Idempotency-Key"`)
	var shown strings.Builder
	for _, tag := range web.Spec().Tags {
		page := viewer.Get("/api-reference?section=" + tag.Name).Want(http.StatusOK).Body
		shown.WriteString(page)
		var compressed bytes.Buffer
		zipper := gzip.NewWriter(&compressed)
		_, _ = zipper.Write([]byte(page)) // a buffer cannot fail
		apptest.Must(t, zipper.Close())
		if compressed.Len() > 30_000 {
			t.Errorf("the section %s is %d bytes compressed, which leaves too little of 100 KB for the assets", tag.Name, compressed.Len())
		}
	}
	apptest.Must(t, chi.Walk(site.Server.Routes, func(method, path string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if strings.HasPrefix(path, "/api/") && !strings.HasPrefix(path, "/api/openapi") && !strings.Contains(shown.String(), "<strong>"+method+"</strong> "+path+"</code>") {
			t.Errorf("the reference lacks %s %s", method, path)
		}
		return nil
	}))
	viewer.Get("/api-reference").Want(http.StatusOK, "<code>minions[].changes[].package</code>", "<code>options.reboot</code>")

	viewer.Get("/api/minion-counts?patchable=true").Want(http.StatusOK, `"total":1`, `"online":1`, `"security":1`)
	viewer.Get("/api/permissions").Want(http.StatusOK, `{"right":"apply:patch","subject":"minion"`)
	job := "/api/jobs/" + webtest.Decode[jobsapi.StartedJob](site.As(t, "operator").JSON(http.MethodPost, "/api/run", map[string]any{"text": "salt web-1 test.ping"})).JID
	apptest.Eventually(t, "the job", func() bool { return strings.Contains(viewer.Get(job+"?outcome=succeeded").Body, `"results":[{`) })
	viewer.Get(job+"?q=db").Want(http.StatusOK, `"results":[]`)
	viewer.Get(job+"/call").Want(http.StatusOK, "test.ping")
	viewer.Get("/api/job-counts?q=test.ping").Want(http.StatusOK, `"succeeded":1`)
}
