package patchweb

import (
	"strings"

	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	patchview "github.com/saltern/saltern/templ/patch"
	"github.com/saltern/saltern/web/page"
)

func (h Handlers) showRestartRules(r *page.Request) error {
	rules, err := h.Patch.RestartRules(r.Context(), r.Actor)
	if err != nil {
		return err
	}
	return r.Show("Restarts", patchview.RestartRules(rules))
}

func (h Handlers) saveRestartRules(r *page.Request) error {
	typed := patch.RestartRules{Never: strings.Fields(strings.ReplaceAll(r.PostForm.Get("never_restart"), ",", " "))}
	_, err := h.Patch.SetRestartRules(r.Context(), r.Actor, typed)
	return r.Answer(patchview.RestartsPath, "Saved. No rollout restarts these units.", err, func() (page.Page, error) {
		return page.Page{Title: "Restarts", Content: patchview.RestartRules(typed), URL: patchview.RestartsPath}, r.Actor.Require(permit.EditSettings)
	})
}
