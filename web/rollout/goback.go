package rolloutweb

import (
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
	rolloutview "github.com/saltern/saltern/templ/rollout"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/page"
)

// goBack returns to the rollout with what was typed if it is refused.
func (h Handlers) goBack(r *page.Request) error {
	source, minions := r.ID(), r.PostForm["minion_ids"]
	if r.Form.Get("only") == "failed" {
		found, err := h.Rollouts.Get(r.Context(), r.Actor, source)
		if err != nil {
			return err
		}
		failed := slicex.Filter(found.Hosts, func(host rollout.Host) bool { return host.Status == rollout.HostFailed && found.CanGoBack(host) })
		minions = append([]string{}, rollout.IDs(failed)...)
	}
	packages := packagesIn(r.PostForm)
	if len(packages) == 0 {
		packages = nil
	}
	id, err := h.Rollouts.GoBack(r.Context(), r.Actor, source, minions, packages, nil)
	if err != nil {
		return r.Back(ui.Path(rolloutview.Path(source), "go_back", r.PostForm.Get("packages")), "", err)
	}
	return r.Redirect(rolloutview.Path(id))
}

func (h Handlers) excludeAbandoned(r *page.Request) error {
	err := h.Rollouts.ExcludeAbandoned(r.Context(), r.Actor, r.ID(), append([]string{}, r.PostForm["package"]...))
	return r.Back(rolloutview.Path(r.ID()), "Excluded. Later versions still come.", err)
}
