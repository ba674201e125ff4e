package overviewview

import (
	"cmp"
	"context"
	"slices"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	complianceview "github.com/saltern/saltern/templ/compliance"
	rolloutview "github.com/saltern/saltern/templ/rollout"
	"github.com/saltern/saltern/templ/ui"
)

// OverviewRows is how many things of one kind the Overview names before it links to the rest.
const OverviewRows = 5

// errand is something that waits for the viewer.
type errand struct {
	icon          ui.Icon
	tone          ui.Tone
	title, detail string
	// verb says what to do at path.
	verb, path string
}

// errands lists what stops work first, then what waits for a decision, then what is late.
func (o Overview) errands(ctx context.Context) []errand {
	errands := slices.Concat(o.masterErrands(ctx), o.Secrets.errands(), o.rolloutErrands())
	approvals, expiries := o.exemptionErrands(ctx)
	errands = append(errands, approvals...)
	if o.PendingKeys > 0 {
		errands = append(errands, errand{ui.IconKey, ui.Warn, ui.Count(o.PendingKeys, "pending key"), "A minion is not managed until its key is accepted.", "Review", "/keys?status=pending"})
	}
	if count := o.Vulnerabilities.Exploited; count > 0 {
		errands = append(errands, errand{ui.IconSecurity, ui.Bad, "Minions have " + ui.Count(count, "exploited CVE"),
			"Patch what attackers are known to use first.", "See which", "/vulnerabilities?show=exploited"})
	}
	if counts := o.Compliance; counts != nil {
		hosts := complianceview.HostsOf(compliance.Subject{})
		if count := counts.Overdue; count > 0 {
			errands = append(errands, errand{ui.IconFailed, ui.Bad, ui.Count(count, "host") + " " + ui.IsAre(count, false) + " overdue",
				"An update, a reboot, a restart or a repair is late.", "See which", hosts(string(compliance.Overdue))})
		}
		if count := counts.Unknown; count > 0 {
			errands = append(errands, errand{ui.IconUnknown, ui.Warn, ui.Count(count, "host") + " cannot be checked",
				"There is no recent scan to go by, or it may have missed fixes.", "See why", hosts(string(compliance.Unknown))})
		}
	}
	return slices.Concat(errands, expiries, feedErrands(o.Feeds), reportErrands(o.Reports))
}

func (o Overview) masterErrands(ctx context.Context) (errands []errand) {
	viewer := ui.From(ctx)
	for _, poller := range o.Failing {
		failing := errand{icon: ui.IconOffline, tone: ui.Bad, title: "The Salt master is unhealthy", detail: "What you see may be out of date. Tell an administrator."}
		if viewer.SeveralMasters {
			failing.title = "The Salt master " + poller.Master + " is unhealthy"
		}
		if viewer.Actor.CanSome(permit.EditSettings) {
			failing.detail, failing.verb, failing.path = "What you see may be out of date.", "Check it", "/settings/salt"
		}
		errands = append(errands, failing)
	}
	return errands
}

func (o Overview) rolloutErrands() (errands []errand) {
	for _, r := range o.Waiting {
		title, path := rolloutview.Title(r.ID), rolloutview.Path(r.ID)
		switch r.Status {
		case rollout.AwaitingApproval:
			errands = append(errands, errand{ui.IconVerified, ui.Warn, title + " needs your approval", r.ChangeReference + " on " + ui.Count(r.Counts[rollout.HostWaiting], "minion") + ", from " + r.ConfirmedBy + ".", "Review", path})
		case rollout.Paused:
			errands = append(errands, errand{ui.IconHeld, ui.Bad, title + " is paused", cmp.Or(r.Wait.Text, rolloutview.SampleOf(r)), "Decide", path})
		case rollout.Planned:
			errands = append(errands, errand{ui.IconPlan, ui.Info, title + " is ready for review", rolloutview.ToPatch(r) + ", of " + ui.Count(r.Total, "minion") + " in a dry run from " + r.CreatedBy + ".", "Review", path})
		default:
			errands = append(errands, errand{ui.IconUnknown, ui.Warn, title + " left an outcome unknown", "Someone has to say how it ended.", "Settle", path})
		}
	}
	return firstErrands(errands, "More rollouts wait for you", "/rollouts")
}

// exemptionErrands returns the requests that the viewer can approve or was lately denied, and the exemptions that they could renew before they expire.
func (o Overview) exemptionErrands(ctx context.Context) (approvals, expiries []errand) {
	viewer := ui.From(ctx)
	for _, e := range o.Exemptions {
		title, path := complianceview.ExemptionTitle(e.ID), complianceview.ExemptionPath(e.ID)
		switch {
		case e.Status == compliance.Requested && e.MayApprove(viewer.Actor) == nil:
			approvals = append(approvals, errand{ui.IconVerified, ui.Warn, title + " needs your approval", e.RequestedBy + " asks to exempt " + complianceview.Covered(e) + ".", "Review", path})
		case e.Ending() != "":
			approvals = append(approvals, errand{ui.IconBan, ui.Warn, title + " was " + string(e.Ending()),
				e.EndedBy + ": " + cmp.Or(e.EndReason, "no reason was given."), "Read", path})
		case e.ExpiresSoon && compliance.MayRequest(viewer.Actor):
			expiries = append(expiries, errand{ui.IconClock, ui.Warn, title + " expires in " + ui.Span(e.Expires.Sub(viewer.Now)),
				"It covers " + complianceview.Covered(e) + ". Its owner is " + e.Owner + ".", "Review", path})
		}
	}
	return firstErrands(approvals, "More exemptions need you", complianceview.ExemptionPath(0)), firstErrands(expiries, "More exemptions expire soon", complianceview.ExemptionPath(0))
}

func firstErrands(errands []errand, more, path string) []errand {
	if len(errands) <= OverviewRows {
		return errands
	}
	return append(errands[:OverviewRows], errand{icon: ui.IconAdd, tone: ui.Quiet, title: more, verb: "See all", path: path})
}

// nextOpening is the opening of a window that covers the present, or else its next one.
type nextOpening struct {
	maintenance.Opening
	window maintenance.Window
}

func nextOpenings(calendar maintenance.Calendar) (next []nextOpening) {
	for _, w := range calendar.Windows {
		for opening := range w.Schedule.Openings(calendar.Now) {
			next = append(next, nextOpening{opening, w})
			break
		}
	}
	slices.SortStableFunc(next, func(a, b nextOpening) int { return a.Start.Compare(b.Start) })
	return next[:min(len(next), OverviewRows)]
}
