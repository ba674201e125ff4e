package rolloutweb

import (
	"github.com/saltern/saltern/internal/changecheck"
	rolloutview "github.com/saltern/saltern/templ/rollout"
	"github.com/saltern/saltern/web/page"
)

func (h Handlers) showChangeCheck(r *page.Request) error {
	saved, err := h.Changes.Get(r.Context(), r.Actor)
	if err != nil {
		return err
	}
	return r.Render(changeCheckPage(rolloutview.NewChangeCheckForm(saved, r.Form.Get("recipe"))))
}

func (h Handlers) saveChangeCheck(r *page.Request) error {
	typed := r.PostForm
	draft := changecheck.Draft{Secret: typed.Get("secret"), ClearSecret: typed.Get("clear_secret") == "yes", Settings: changecheck.Settings{
		Enabled: typed.Get("enabled") == "yes", URL: typed.Get("url"), Username: typed.Get("username"), Header: typed.Get("header"), CA: typed.Get("ca")}}
	var refusal error
	if draft.Conditions, refusal = changecheck.ParseConditions(typed.Get("conditions")); refusal == nil {
		refusal = h.Changes.Set(r.Context(), r.Actor, draft)
	}
	message := "Saved. The check is off, and can be tried."
	if draft.Enabled {
		message = "Saved. No rollout is confirmed or starts without a yes."
	}
	return r.Answer(rolloutview.ChangeCheckPath, message, refusal, func() (_ page.Page, err error) {
		form := rolloutview.ChangeCheckForm{Typed: draft.Settings, Conditions: typed.Get("conditions"), ClearSecret: draft.ClearSecret, SecretDropped: draft.Secret != ""}
		form.Saved, err = h.Changes.Get(r.Context(), r.Actor)
		return changeCheckPage(form), err
	})
}

func (h Handlers) tryChangeCheck(r *page.Request) error {
	reference := r.PostForm.Get("change_reference")
	verdict, err := h.Changes.Try(r.Context(), r.Actor, reference)
	if err != nil {
		return r.GoTo(rolloutview.ChangeCheckPath, "", err)
	}
	saved, err := h.Changes.Get(r.Context(), r.Actor)
	if err != nil {
		return err
	}
	form := rolloutview.NewChangeCheckForm(saved, "")
	form.Tried, form.Verdict = reference, verdict
	return r.Render(changeCheckPage(form))
}

func changeCheckPage(form rolloutview.ChangeCheckForm) page.Page {
	return page.Page{Title: "Check of change references", Content: rolloutview.ChangeCheck(form), URL: rolloutview.ChangeCheckPath}
}
