package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/templ/pages"
)

const (
	defaultSpanDays = 30
	// unreadableGroup is an id that no group has.
	unreadableGroup = -2
)

func questionFilter(form url.Values) compliance.Filter {
	id, err := strconv.ParseInt(cmp.Or(form.Get("group"), "0"), 10, 64)
	if err != nil {
		id = unreadableGroup
	}
	return compliance.Filter{Day: compliance.Day(form.Get("day")), Group: id}
}

func spanDays(typed string) int {
	if typed == "" {
		return defaultSpanDays
	}
	return typedCount(typed)
}

// answered is the outcome of a page's question: what it was about, or why it was refused.
type answered struct {
	subject compliance.Subject
	err     error
}

// renderAnswer renders a Compliance page. A question that has a mistake keeps its page and form, so that it can be corrected.
func (s *Server) renderAnswer(w http.ResponseWriter, r *http.Request, actor permit.Actor, title string, a answered, content func(pages.Question) templ.Component) (err error) {
	q := pages.Question{Subject: a.subject, List: listOf(r)}
	p := page{title: title, follows: []postgres.Topic{compliance.Topic, group.Topic}}
	if a.err != nil {
		refusal := fault.From(a.err)
		if !slices.Contains([]fault.Kind{fault.Invalid, fault.NotFound, fault.Unavailable}, refusal.Kind) {
			return a.err
		}
		calendar, err := s.console.Compliance.Calendar(r.Context(), actor)
		if err != nil {
			return err
		}
		q.Subject, q.Mistake, p.status = compliance.Subject{Calendar: calendar, Day: calendar.Today}, refusal.Message, int(refusal.Kind)
	}
	if !q.Past && a.err == nil {
		// The day field sends today's date, which the page's links must not hold on to after midnight.
		q.List.Query.Del("day")
	}
	if q.Groups, err = s.console.Compliance.Groups(r.Context(), actor, q.Day); err != nil {
		return err
	}
	if q.Group.ID > 0 && !slices.ContainsFunc(q.Groups, func(known compliance.Group) bool { return known.ID == q.Group.ID }) {
		q.Groups = append(q.Groups, q.Group)
	}
	p.content = content(q)
	return s.render(w, r, p)
}

func (s *Server) showCompliance(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	view := pages.ComplianceSummary{Days: spanDays(r.Form.Get("days")), By: cmp.Or(r.Form.Get("by"), compliance.ByGroup)}
	if grain := strings.TrimSpace(r.Form.Get("grain")); grain != "" {
		view.By = compliance.ByGrain + grain
	}
	err := s.loadSummary(r.Context(), actor, questionFilter(r.Form).Group, &view)
	return s.renderAnswer(w, r, actor, "Compliance", answered{view.Summary.Subject, err}, func(q pages.Question) templ.Component {
		view.Question = q
		return pages.Compliance(view)
	})
}

func (s *Server) loadSummary(ctx context.Context, actor permit.Actor, group int64, view *pages.ComplianceSummary) (err error) {
	if view.Trend, err = s.console.Compliance.Trend(ctx, actor, group, view.Days); err != nil {
		return err
	}
	view.Summary, err = s.console.Compliance.Summary(ctx, actor, compliance.Filter{Group: group}, view.By)
	if fault.Is(err, fault.Invalid) {
		view.By, view.ByMistake = compliance.ByGroup, fault.From(err).Message
		view.Summary, err = s.console.Compliance.Summary(ctx, actor, compliance.Filter{Group: group}, view.By)
	}
	return err
}

func (s *Server) showBurnDown(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	view := pages.BurnDownView{About: strings.TrimSpace(r.Form.Get("about")), Days: spanDays(r.Form.Get("days"))}
	group := questionFilter(r.Form).Group
	var a answered
	if view.About == "" {
		summary, err := s.console.Compliance.Summary(r.Context(), actor, compliance.Filter{Group: group}, compliance.ByOS)
		a, view.Suggestions = answered{summary.Subject, err}, summary.Packages
	} else {
		burnDown, err := s.console.Compliance.BurnDown(r.Context(), actor, group, view.About, view.Days)
		a, view.Points, view.Related = answered{burnDown.Subject, err}, burnDown.Points, burnDown.Related
	}
	return s.renderAnswer(w, r, actor, "Burn-down", a, func(q pages.Question) templ.Component {
		view.Question = q
		return pages.BurnDown(view)
	})
}

func (s *Server) showEvidence(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	evidence, err := s.console.Compliance.Evidence(r.Context(), actor, questionFilter(r.Form))
	title := "Evidence"
	if err == nil {
		title = pages.SubjectTitle(evidence.Subject)
	}
	fixedDays := min(max(spanDays(r.Form.Get("fixed_days")), 1), compliance.MaxRetentionDays)
	return s.renderAnswer(w, r, actor, title, answered{evidence.Subject, err}, func(q pages.Question) templ.Component {
		return pages.Evidence(pages.EvidenceView{Question: q, Evidence: evidence, FixedDays: fixedDays})
	})
}

// patchTimeline is nil for a user who may not view the minion's compliance.
func (s *Server) patchTimeline(ctx context.Context, actor permit.Actor, minion fleet.Identity) (*compliance.Timeline, error) {
	if !actor.Can(permit.ViewCompliance, minion.ID) {
		return nil, nil
	}
	timeline, err := s.console.Compliance.Timeline(ctx, actor, minion, pages.TimelineDays)
	return &timeline, err
}
