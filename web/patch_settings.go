package web

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/templ/layout"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

const patchSettingsPath = "/settings/patching"

func (s *Server) exclusionForm(r *http.Request, actor permit.Actor) (form patch.Exclusion, err error) {
	form = patch.Exclusion{Pattern: r.Form.Get("pattern"), Reason: r.Form.Get("reason"), Group: r.Form.Get("group"), AllowNoMatch: allowsNoMatch(r.PostForm, "pattern")}
	if form.Minion.ID, err = s.console.Fleet.Spell(r.Context(), actor, r.Form.Get("minion")); form.Minion.ID != "" {
		form.Minion.Master = r.Form.Get("master")
	}
	return form, err
}

func mirrorForm(r *http.Request) patch.Mirror {
	return patch.Mirror{Group: r.Form.Get("mirror_group"), Repository: r.Form.Get("repository"), Extended: r.Form.Get("extended") != "", Reason: r.Form.Get("mirror_reason")}
}

func (s *Server) patchSettingsPage(r *http.Request, actor permit.Actor, refusal string) (p page, err error) {
	view := pages.PatchSettingsView{Refusal: refusal, MirrorForm: mirrorForm(r), Masters: s.console.Masters.Names()}
	if view.Form, err = s.exclusionForm(r, actor); err != nil {
		return p, err
	}
	if view.DailyRefresh, err = s.console.Patch.DailyRefresh(r.Context(), actor); err != nil {
		return p, err
	}
	if view.Exclusions, err = s.console.Patch.Exclusions(r.Context(), actor); err != nil {
		return p, err
	}
	if view.Mirrors, err = s.console.Patch.Mirrors(r.Context(), actor); err != nil {
		return p, err
	}
	if view.Repositories, err = s.console.Patch.MirrorChoices(r.Context(), actor); err != nil {
		return p, err
	}
	if strings.TrimSpace(view.Form.Pattern) != "" {
		if view.Trial, err = patternTrial(s.console.Patch.CoverageOf(r.Context(), actor, view.Form)); err != nil {
			return p, err
		}
	}
	view.Groups, err = s.console.Groups.Choices(r.Context(), actor)
	return page{title: "Patching settings", content: pages.PatchSettings(view), url: patchSettingsPath, follows: []postgres.Topic{patch.TopicSettings}}, err
}

// allowsNoMatch reports whether the tick was given for what the pattern's field now holds.
func allowsNoMatch(form url.Values, field string) bool {
	return form.Get("allow_no_match") == strings.TrimSpace(form.Get(field))
}

// patternTrial takes what is wrong with a half-filled form for something to show in it.
func patternTrial(coverage patch.Coverage, err error) (pages.PatternTrial, error) {
	if err != nil && !fault.Is(err, fault.Internal) {
		return pages.PatternTrial{Problem: fault.From(err).Message}, nil
	}
	return pages.PatternTrial{Coverage: coverage}, err
}

func (s *Server) showPatchSettings(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	p, err := s.patchSettingsPage(r, actor, "")
	if err != nil {
		return err
	}
	return s.render(w, r, p)
}

func (s *Server) setDailyRefresh(r *http.Request, actor permit.Actor) (done, error) {
	on := r.PostForm.Get("daily") == "yes"
	result := done{path: patchSettingsPath, message: "Saltern refreshes package lists only when asked, and in dry runs."}
	if on {
		result.message = "Saltern refreshes a minion's package lists once they are a day old."
	}
	return result, s.console.Patch.SetDailyRefresh(r.Context(), actor, on)
}

func (s *Server) addExclusion(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	form, err := s.exclusionForm(r, actor)
	if err != nil {
		return err
	}
	_, refusal := s.console.Patch.Exclude(r.Context(), actor, form)
	return s.answerPatchForm(w, r, actor, refusal, "New dry runs leave out "+form.Pattern+".")
}

func (s *Server) addMirror(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	form := mirrorForm(r)
	_, refusal := s.console.Patch.AddMirror(r.Context(), actor, form)
	return s.answerPatchForm(w, r, actor, refusal, form.Repository+" now counts as the source of fixes for "+form.Group+".")
}

// answerPatchForm answers a refusal with the form as it was filled in.
func (s *Server) answerPatchForm(w http.ResponseWriter, r *http.Request, actor permit.Actor, refusal error, success string) error {
	if refusal == nil {
		s.flash(r, ui.Good, success)
		s.redirect(w, r, patchSettingsPath)
		return nil
	}
	if fault.Is(refusal, fault.Internal) {
		return refusal
	}
	known, inForm := fault.From(refusal), ""
	if r.PostForm.Has("pattern") {
		// A toast would cover that form's button.
		inForm = known.Message
	}
	p, err := s.patchSettingsPage(r, actor, inForm)
	if err != nil {
		return err
	}
	if p.status = int(known.Kind); inForm == "" {
		p.message = layout.Message{Tone: ui.Bad, Text: known.Message}
	}
	return s.render(w, r, p)
}

func (s *Server) removeExclusion(r *http.Request, actor permit.Actor) (done, error) {
	return done{path: patchSettingsPath, message: "Removed the exclusion."}, s.console.Patch.RemoveExclusion(r.Context(), actor, pathNumber(r, "id"))
}

func (s *Server) removeMirror(r *http.Request, actor permit.Actor) (done, error) {
	return done{path: patchSettingsPath, message: "Removed the mirror."}, s.console.Patch.RemoveMirror(r.Context(), actor, pathNumber(r, "id"))
}
