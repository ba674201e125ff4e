package web_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

func TestAWrongFingerprintIsShownWhereverAKeyIsDecided(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: []saltsim.Minion{{ID: "good", Key: saltsim.Pending}, {ID: "impostor", Key: saltsim.Pending}}})
	operator := webtest.Serve(t, env.Console, web.Options{}).As(t, "operator")
	good, sent, expected := env.Sim.Fingerprint(saltsim.Pending, "good"), env.Sim.Fingerprint(saltsim.Pending, "impostor"), strings.Repeat("ab:", 31)+"ab"
	operator.Do(http.MethodPost, "/api/onboardings", "text/plain", strings.NewReader("good "+good+"\nimpostor "+expected)).Want(http.StatusCreated)

	const warning = "not the key that the onboarding list expects"
	operator.Get("/keys?q=impostor").Want(http.StatusOK, "Wrong fingerprint", warning, expected, "Accept…")
	operator.Get("/api/keys?q=impostor").Want(http.StatusOK, `"expected_fingerprint":"`+expected)
	operator.Get("/api/keys?q=good").Want(http.StatusOK, `"expected_fingerprint":null`)
	batch := operator.Form("/keys/bulk", url.Values{"action": {"accept"}, "all": {"yes"}}).Header.Get("Location")
	if review := operator.Get(batch).Want(http.StatusOK, "This includes 1 key with another fingerprint", warning).Body; strings.Index(review, sent) > strings.Index(review, good) {
		t.Error("the key with the warning does not come first")
	}

	// This is the button of a page from before the list.
	form := url.Values{"key": {ui.EncodeName("default", "impostor")}, "bucket": {"pending"}, "fingerprint": {sent}}
	operator.Get(operator.Form("/keys/accept", form).Header.Get("Location")).Want(http.StatusOK, "Accept the pending key of impostor?", warning)
	if changes := env.Sim.Changes(); len(changes) > 0 {
		t.Fatalf("it was accepted unasked: %v", changes)
	}
	form.Set("confirmed", "yes")
	operator.Form("/keys/accept", form)
	operator.Get("/api/keys?status=accepted").Want(http.StatusOK, "impostor")
}
