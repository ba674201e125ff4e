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
	return renderChangeCheck(r, rolloutview.NewChangeCheckForm(saved, r.Form.Get("recipe")), nil)
}

func (h Handlers) saveChangeCheck(r *page.Request) (err error) {
	typed := r.PostForm
	draft := changecheck.Draft{Secret: typed.Get("secret"), ClearSecret: typed.Get("clear_secret") == "yes", Settings: changecheck.Settings{
		Enabled: typed.Get("enabled") == "yes", URL: typed.Get("url"), Username: typed.Get("username"), Header: typed.Get("header"), CA: typed.Get("ca")}}
	var refusal error
	if draft.Conditions, refusal = changecheck.ParseConditions(typed.Get("conditions")); refusal == nil {
		refusal = h.Changes.Set(r.Context(), r.Actor, draft)
	}
	switch {
	case refusal == nil && draft.Enabled:
		return r.Done(rolloutview.ChangeCheckPath, "Saved. No rollout is confirmed or starts without a yes.")
	case refusal == nil:
		return r.Done(rolloutview.ChangeCheckPath, "Saved. The check is off, and can be tried.")
	case !page.KeepsForm(refusal):
		return refusal
	}
	form := rolloutview.ChangeCheckForm{Typed: draft.Settings, Conditions: typed.Get("conditions"), ClearSecret: draft.ClearSecret, SecretDropped: draft.Secret != ""}
	if form.Saved, err = h.Changes.Get(r.Context(), r.Actor); err != nil {
		return err
	}
	return renderChangeCheck(r, form, refusal)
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
	return renderChangeCheck(r, form, nil)
}

func renderChangeCheck(r *page.Request, form rolloutview.ChangeCheckForm, refusal error) error {
	return r.Render(page.Page{Title: "Check of change references", Content: rolloutview.ChangeCheck(form), URL: rolloutview.ChangeCheckPath, Refusal: refusal})
}
