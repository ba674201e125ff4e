package complianceweb

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/postgres"
	complianceview "github.com/saltern/saltern/templ/compliance"
	"github.com/saltern/saltern/web/page"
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
	return page.Count(typed)
}

// answered is the outcome of a page's question: what it was about, or why it was refused.
type answered struct {
	subject compliance.Subject
	err     error
}

// renderAnswer renders a Compliance page. A question that has a mistake keeps its page and form, so that it can be corrected.
func (h Handlers) renderAnswer(r *page.Request, title string, a answered, content func(complianceview.Question) templ.Component) (err error) {
	q := complianceview.Question{Subject: a.subject, List: r.List()}
	p := page.Page{Title: title, Follows: []postgres.Topic{compliance.Topic, group.Topic}}
	if a.err != nil {
		refusal := fault.From(a.err)
		if !slices.Contains([]fault.Kind{fault.Invalid, fault.NotFound, fault.Unavailable}, refusal.Kind) {
			return a.err
		}
		calendar, err := h.Compliance.Calendar(r.Context(), r.Actor)
		if err != nil {
			return err
		}
		q.Subject, q.Mistake, p.Refusal = compliance.Subject{Calendar: calendar, Day: calendar.Today}, refusal.Message, refusal
	}
	if !q.Past && a.err == nil {
		// The day field sends today's date, which the page's links must not hold on to after midnight.
		q.List.Query.Del("day")
	}
	if q.Groups, err = h.Compliance.Groups(r.Context(), r.Actor, q.Day); err != nil {
		return err
	}
	if q.Group.ID > 0 && !slices.ContainsFunc(q.Groups, func(known compliance.Group) bool { return known.ID == q.Group.ID }) {
		q.Groups = append(q.Groups, q.Group)
	}
	p.Content = content(q)
	return r.Render(p)
}

func (h Handlers) showCompliance(r *page.Request) error {
	view := complianceview.ComplianceSummary{Days: spanDays(r.Form.Get("days")), By: cmp.Or(r.Form.Get("by"), compliance.ByGroup)}
	if grain := strings.TrimSpace(r.Form.Get("grain")); grain != "" {
		view.By = compliance.ByGrain + grain
	}
	err := h.loadSummary(r, questionFilter(r.Form).Group, &view)
	return h.renderAnswer(r, "Compliance", answered{view.Summary.Subject, err}, func(q complianceview.Question) templ.Component {
		view.Question = q
		return complianceview.Compliance(view)
	})
}

func (h Handlers) loadSummary(r *page.Request, group int64, view *complianceview.ComplianceSummary) (err error) {
	if view.Trend, err = h.Compliance.Trend(r.Context(), r.Actor, group, view.Days); err != nil {
		return err
	}
	view.Summary, err = h.Compliance.Summary(r.Context(), r.Actor, compliance.Filter{Group: group}, view.By)
	if fault.Is(err, fault.Invalid) {
		view.By, view.ByMistake = compliance.ByGroup, fault.From(err).Message
		view.Summary, err = h.Compliance.Summary(r.Context(), r.Actor, compliance.Filter{Group: group}, view.By)
	}
	return err
}

func (h Handlers) showBurnDown(r *page.Request) error {
	view := complianceview.BurnDownView{About: strings.TrimSpace(r.Form.Get("about")), Days: spanDays(r.Form.Get("days"))}
	group := questionFilter(r.Form).Group
	var a answered
	if view.About == "" {
		summary, err := h.Compliance.Summary(r.Context(), r.Actor, compliance.Filter{Group: group}, compliance.ByOS)
		a, view.Suggestions = answered{summary.Subject, err}, summary.Packages
	} else {
		burnDown, err := h.Compliance.BurnDown(r.Context(), r.Actor, group, view.About, view.Days)
		a, view.Points, view.Related = answered{burnDown.Subject, err}, burnDown.Points, burnDown.Related
	}
	return h.renderAnswer(r, "Burn-down", a, func(q complianceview.Question) templ.Component {
		view.Question = q
		return complianceview.BurnDown(view)
	})
}

func (h Handlers) showEvidence(r *page.Request) error {
	evidence, err := h.Compliance.Evidence(r.Context(), r.Actor, questionFilter(r.Form))
	title := "Evidence"
	if err == nil {
		title = complianceview.SubjectTitle(evidence.Subject)
	}
	fixedDays := min(max(spanDays(r.Form.Get("fixed_days")), 1), compliance.MaxRetentionDays)
	return h.renderAnswer(r, title, answered{evidence.Subject, err}, func(q complianceview.Question) templ.Component {
		return complianceview.Evidence(complianceview.EvidenceView{Question: q, Evidence: evidence, FixedDays: fixedDays})
	})
}
