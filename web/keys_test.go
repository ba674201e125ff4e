package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web"
	keysapi "github.com/saltern/saltern/web/api/keys"
	"github.com/saltern/saltern/web/webtest"
)

func TestKeysOverHTTP(t *testing.T) {
	t.Parallel()
	minions := []saltsim.Minion{{ID: "app-1", DeniedTwin: true}, {ID: "app-2", DeniedTwin: true}, {ID: "lab box"}}
	for _, id := range []string{"*", "a,b", "50%", "new-1", "new-2"} {
		minions = append(minions, saltsim.Minion{ID: id, Key: saltsim.Pending})
	}
	env := apptest.Start(t, apptest.Options{Minions: minions})
	site := webtest.Serve(t, env.Console, web.Options{})
	operator, viewer := site.As(t, "operator"), site.As(t, "viewer")
	accepted, denied := env.Sim.Fingerprint(saltsim.Accepted, "app-1"), env.Sim.Fingerprint(saltsim.Denied, "app-1")

	viewer.Get("/keys?q=app-1").Want(http.StatusOK, accepted, denied, "A second machine claimed this id")
	viewer.Get("/api/keys").Want(http.StatusOK, `"total":10`, `"also_in":["denied"]`)
	viewer.JSON(http.MethodPost, "/api/keys/new-1/accept", nil).Want(http.StatusForbidden)
	viewer.Do(http.MethodPost, "/api/onboardings", "text/plain", strings.NewReader("new-1")).Want(http.StatusForbidden)
	for _, id := range []string{"*", "a,b", "50%"} {
		operator.JSON(http.MethodPost, "/api/keys/"+url.PathEscape(id)+"/accept", nil).Want(http.StatusNoContent)
	}
	operator.JSON(http.MethodDelete, "/api/keys/..%2F..%2Ffile", nil).Want(http.StatusNotFound)
	operator.JSON(http.MethodDelete, "/api/keys/app-2", nil).Want(http.StatusConflict, "ambiguous_key")
	operator.JSON(http.MethodDelete, "/api/keys/app-2?bucket=denied", nil).Want(http.StatusNoContent)
	operator.JSON(http.MethodPost, "/api/keys/app-1/replace", map[string]string{"fingerprint": denied, "replaces": accepted}).Want(http.StatusNoContent)

	// A form accepts nothing without a fingerprint, and rejects an accepted key only once confirmed.
	operator.Form("/keys/accept", url.Values{"key": {ui.EncodeName("", "new-1")}, "bucket": {"pending"}})
	form := url.Values{"key": {ui.EncodeName("", "lab box")}, "bucket": {"accepted"}}
	operator.Form("/keys/reject", form)
	if changes := env.Sim.Changes(); len(changes) != 5 {
		t.Fatalf("changes: %v", changes)
	}
	operator.Get("/keys/reject?"+form.Encode()).Want(http.StatusOK, "Reject the accepted key of lab box?")
	form.Set("confirmed", "yes")
	operator.Form("/keys/reject", form)
	operator.Get("/api/keys?status=rejected").Want(http.StatusOK, "lab box")

	// The padding takes the file past the limit on other bodies.
	file := "id,notes\nnew-1\n" + strings.Repeat(","+strings.Repeat("x", 50_000)+"\n", 90)
	review := webtest.Decode[keysapi.OnboardingReview](operator.Do(http.MethodPost, "/api/onboardings?name=rack", "text/csv", strings.NewReader(file)).
		Want(http.StatusCreated, `"unverified":1`, `"unexpected":1`))
	path := fmt.Sprint("/api/onboardings/", review.ID)
	operator.JSON(http.MethodPost, path+"/accept", map[string]any{"token": review.All.Token}).Want(http.StatusOK, `"succeeded":1`)
	apptest.Eventually(t, "new-1 to need set-up", func() bool { return strings.Contains(viewer.Get(path+"?stage=needs_setup").Body, "new-1") })
	operator.JSON(http.MethodPost, path+"/setup", nil).Want(http.StatusAccepted, "new-1")
	operator.JSON(http.MethodDelete, path, nil).Want(http.StatusNoContent)
	operator.Get("/api/onboardings").Want(http.StatusOK, `"total":0`)
	operator.Form("/keys/onboarding", url.Values{"hosts": {"web1\na,b"}}).Want(http.StatusUnprocessableEntity, "Line 2", "web1\na,b")

	bulk := map[string]any{"action": "delete", "keys": []map[string]string{{"id": "new-2"}, {"id": "ghost"}}}
	operator.JSON(http.MethodPost, "/api/key-actions", bulk).Want(http.StatusUnprocessableEntity, "count_mismatch")
	bulk["confirm_count"] = 2
	operator.JSON(http.MethodPost, "/api/key-actions", bulk).Want(http.StatusOK, `"succeeded":1`, `"code":"not_found"`)
}
