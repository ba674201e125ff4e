package patchweb

import (
	"net/url"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/postgres"
	patchview "github.com/saltern/saltern/templ/patch"
	"github.com/saltern/saltern/web/page"
)

const patchSettingsPath = "/settings/patching"

func (h Handlers) exclusionForm(r *page.Request) (form patch.Exclusion, err error) {
	form = patch.Exclusion{Pattern: r.Form.Get("pattern"), Reason: r.Form.Get("reason"), Group: r.Form.Get("group"), AllowNoMatch: AllowsNoMatch(r.PostForm, "pattern")}
	if form.Minion.ID, err = h.Fleet.Spell(r.Context(), r.Actor, r.Form.Get("minion")); form.Minion.ID != "" {
		form.Minion.Master = r.Form.Get("master")
	}
	return form, err
}

func mirrorForm(r *page.Request) patch.Mirror {
	return patch.Mirror{Group: r.Form.Get("mirror_group"), Repository: r.Form.Get("repository"), Extended: r.Form.Get("extended") != "", Reason: r.Form.Get("mirror_reason")}
}

func (h Handlers) patchSettingsPage(r *page.Request) (p page.Page, err error) {
	view := patchview.PatchSettingsView{MirrorForm: mirrorForm(r), Masters: r.Masters()}
	if view.Form, err = h.exclusionForm(r); err != nil {
		return p, err
	}
	if view.DailyRefresh, err = h.Patch.DailyRefresh(r.Context(), r.Actor); err != nil {
		return p, err
	}
	if view.Exclusions, err = h.Patch.Exclusions(r.Context(), r.Actor); err != nil {
		return p, err
	}
	if view.Mirrors, err = h.Patch.Mirrors(r.Context(), r.Actor); err != nil {
		return p, err
	}
	if view.Repositories, err = h.Patch.MirrorChoices(r.Context(), r.Actor); err != nil {
		return p, err
	}
	if strings.TrimSpace(view.Form.Pattern) != "" {
		if view.Matches, err = Matches(h.Patch.CoverageOf(r.Context(), r.Actor, view.Form)); err != nil {
			return p, err
		}
	}
	view.Groups, err = h.Groups.Choices(r.Context(), r.Actor)
	return page.Page{Title: "Patching settings", Content: patchview.PatchSettings(view), URL: patchSettingsPath, Follows: []postgres.Topic{patch.TopicSettings}}, err
}

// AllowsNoMatch reports whether the tick was given for what the pattern's field now holds.
func AllowsNoMatch(form url.Values, field string) bool {
	return form.Get("allow_no_match") == strings.TrimSpace(form.Get(field))
}

// Matches takes what is wrong with a half-filled form for something to show in it.
func Matches(coverage patch.Coverage, err error) (patchview.PatternMatches, error) {
	if err != nil && !fault.Is(err, fault.Internal) {
		return patchview.PatternMatches{Problem: fault.From(err).Message}, nil
	}
	return patchview.PatternMatches{Coverage: coverage}, err
}

func (h Handlers) showPatchSettings(r *page.Request) error {
	return r.RenderLoaded(h.patchSettingsPage(r))
}

func (h Handlers) setDailyRefresh(r *page.Request) error {
	on := r.PostForm.Get("daily") == "yes"
	message := "Saltern refreshes package lists only when asked, and in dry runs."
	if on {
		message = "Saltern refreshes a minion's package lists once they are a day old."
	}
	return r.Back(patchSettingsPath, message, h.Patch.SetDailyRefresh(r.Context(), r.Actor, on))
}

func (h Handlers) addExclusion(r *page.Request) error {
	form, err := h.exclusionForm(r)
	if err != nil {
		return err
	}
	_, refusal := h.Patch.Exclude(r.Context(), r.Actor, form)
	return h.answerPatchForm(r, refusal, "New dry runs leave out "+form.Pattern+".")
}

func (h Handlers) addMirror(r *page.Request) error {
	form := mirrorForm(r)
	_, refusal := h.Patch.AddMirror(r.Context(), r.Actor, form)
	return h.answerPatchForm(r, refusal, form.Repository+" now counts as the source of fixes for "+form.Group+".")
}

// answerPatchForm answers a refusal with the form as it was filled in.
func (h Handlers) answerPatchForm(r *page.Request, refusal error, success string) error {
	return r.Answer(patchSettingsPath, success, refusal, func() (page.Page, error) {
		p, err := h.patchSettingsPage(r)
		// A toast would cover the button of the exclusion's form.
		p.Toast = !r.PostForm.Has("pattern")
		return p, err
	})
}
