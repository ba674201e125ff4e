package doctorweb

import (
	"github.com/saltern/saltern/internal/doctor"
	"github.com/saltern/saltern/internal/fleet"
	doctorview "github.com/saltern/saltern/templ/doctor"
	"github.com/saltern/saltern/web/page"
)

func (h Handlers) showSaltSettings(r *page.Request) (err error) {
	var view doctorview.SaltSettings
	if view.Reports, err = h.Doctor.Reports(r.Context(), r.Actor); err != nil {
		return err
	}
	if view.Health, err = h.Pollers.Health(r.Context(), r.Actor); err != nil {
		return err
	}
	return r.Show("Salt", doctorview.SaltSettingsPage(view), doctor.Topic, fleet.TopicPollers)
}

func (h Handlers) checkSalt(r *page.Request) error {
	return r.Back("/settings/salt", "", h.Doctor.Check(r.Context(), r.Actor, r.PostForm.Get("master")))
}
