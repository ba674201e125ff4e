package web_test

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

// startDownloaded has a rollout that waits for the end of a freeze, and whose downloads have gone three ways.
func startDownloaded(t *testing.T) (*apptest.Env, *webtest.Site, string) {
	t.Helper()
	minions := apptest.Hosts("full", "late", "older", "ready")
	minions[0].DiskFull, minions[2].CannotDownload = true, true
	env := apptest.Start(t, apptest.Options{Minions: minions, Downloads: true, Console: func(options *app.Options) { options.Timing.Probe = 2 * time.Second }})
	_, err := env.DB.Exec(t.Context(), "INSERT INTO freezes (reason, from_at, until_at, everyone, group_ids) VALUES ('audit', now() - '1 hour'::interval, now() + '1 day', true, '{}')")
	apptest.Must(t, err)
	site := webtest.Serve(t, env.Console, web.Options{})
	admin := site.As(t, "admin")
	path := admin.Form("/rollouts", url.Values{"minion": {"default/full", "default/late", "default/older", "default/ready"}}).Header.Get("Location")
	admin.AwaitRollout(path, "planned")
	env.Sim.Withdraw("late", "openssl", "3.0.2")
	admin.Form(path+"/apply", url.Values{"change_reference": {"CHG-1"}, "confirm_real_apply": {"yes"}}).Want(http.StatusSeeOther)
	atRest := func() bool {
		return apptest.Scalar[int](t, env.DB, "SELECT count(*) FROM rollout_minions WHERE download IS NOT NULL AND stage = ''") == 3
	}
	// The console stops, so that no retry changes the page while it is read.
	for {
		apptest.Eventually(t, "the downloads", atRest)
		if env.Stop(); atRest() {
			break
		}
		env.Run(t)
	}
	return env, site, path
}

func TestARolloutShowsWhatIsDownloaded(t *testing.T) {
	t.Parallel()
	env, site, path := startDownloaded(t)
	admin := site.As(t, "admin")
	admin.Get(path).Want(http.StatusOK, "Downloaded ahead on 2 of 4 waiting minions (4.2 MB).", "It failed on 1", "1 cannot without",
		"Downloaded, 2.8 MB", "Download failed", "It has no room", "Next try", "No longer to be had as planned: openssl.")
	admin.Get("/api"+path).Want(http.StatusOK, `"download":{"state":"downloaded","packages":2,"bytes":2800000`, `"missing":["openssl"]`, `"code":"no_room"`, `"retry_at"`)

	_, err := env.DB.Exec(t.Context(), "DELETE FROM freezes")
	apptest.Must(t, err)
	env.Run(t)
	admin.AwaitRollout(path, "failed")
	admin.Get(path).Want(http.StatusOK, "Planned, but no longer to be had: openssl.")
	admin.Get("/api"+path).Want(http.StatusOK, `{"package":"openssl","why":"gone"}`, `"code":"version_gone"`, `"state":"deleted"`)
}
