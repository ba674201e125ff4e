package api_test

import (
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/web"
	jobsapi "github.com/saltern/saltern/web/api/jobs"
	"github.com/saltern/saltern/web/webtest"
)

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

func TestIfMatch(t *testing.T) {
	t.Parallel()
	admin := serve(t).As(t, "admin")
	const path = "/api/groups/1"
	first := admin.JSON(http.MethodPost, "/api/groups", object{"name": "web", "search": "web"}).Want(http.StatusCreated).Header.Get("ETag")
	send := func(ifMatch, method, path string, body any) webtest.Reply {
		admin.Header.Set("If-Match", ifMatch)
		defer admin.Header.Del("If-Match")
		return admin.JSON(method, path, body)
	}
	rename := func(ifMatch, name string) webtest.Reply {
		return send(ifMatch, http.MethodPut, path, object{"name": name, "search": "web"})
	}

	second := rename(`"other", `+first, "front").Want(http.StatusOK).Header.Get("ETag")
	if first == "" || second == first {
		t.Fatalf("the ETag was %s, and is %s after an edit", first, second)
	}
	rename(first, "late").Want(http.StatusPreconditionFailed)
	send(first, http.MethodDelete, path, nil).Want(http.StatusPreconditionFailed)
	// A read ignores the header, and a write that has no ETag refuses it.
	send(first, http.MethodGet, path, nil).Want(http.StatusOK, `"name":"front"`)
	send(second, http.MethodPost, "/api/groups", object{"name": "db", "search": "db"}).Want(http.StatusPreconditionFailed, `"code":"no_etag"`)
	admin.Get("/api/groups").Want(http.StatusOK, `"total":1`)

	last := rename("*", "edge").Want(http.StatusOK).Header.Get("ETag")
	send(last, http.MethodDelete, path, nil).Want(http.StatusNoContent)
}
