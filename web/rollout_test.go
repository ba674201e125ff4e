package web_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

func TestARefusedConfirmationKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-01", "web-02")})
	operator := webtest.Serve(t, env.Console, web.Options{}).As(t, "operator")
	path := operator.Form("/rollouts", url.Values{"all": {"yes"}, "scope": {"security"}}).Want(http.StatusSeeOther).Header.Get("Location")
	operator.AwaitRollout(path, "planned")
	if page := operator.Get(path).Want(http.StatusOK, "Security updates", "openssl", "2 minions"); strings.Contains(page.Body, "linux-image") {
		t.Error("a security-only plan shows another update")
	}

	operator.Form(path+"/apply", url.Values{"change_reference": {`"><b>CHG`}}).
		Want(http.StatusUnprocessableEntity, `value="&#34;&gt;&lt;b&gt;CHG"`, "Confirm that this is a real apply.")
	operator.Form(path+"/drop", url.Values{"minion": {"default/web-02"}}).Want(http.StatusSeeOther)
	operator.Get(path).Want(http.StatusOK, "Apply to 1 minion", "Removed from the plan by operator")
	operator.Form(path+"/cancel", nil).Want(http.StatusSeeOther)
	operator.AwaitRollout(path, "cancelled")
}
