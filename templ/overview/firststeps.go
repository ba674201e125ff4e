// Package overviewview draws the first page.
package overviewview

import (
	"context"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/salt"
	advisoryview "github.com/saltern/saltern/templ/advisory"
	"github.com/saltern/saltern/templ/ui"
)

// FirstSteps is what is known of a console none of whose minions has had a good scan.
type FirstSteps struct {
	Pollers []fleet.PollerStatus
	Counts  fleet.Counts
	// Sample are accepted minions, the latest scanned first.
	Sample []fleet.Minion
	Feeds  advisory.Status
}

// firstStep is one line of the checklist. It offers a link or a command, unless it is done or must wait.
type firstStep struct {
	title, detail        string
	state                ui.Look
	label, path, command string
	// offersFeeds puts their button after the detail.
	offersFeeds bool
}

func stepDone() ui.Look { return ui.NewLook("Done", ui.IconCheck, ui.Good) }

func stepToDo() ui.Look { return ui.NewLook("To do", ui.IconPlan, ui.Warn) }

func stepBusy() ui.Look { return ui.NewLook("Under way", ui.IconBusy, ui.Info) }

func stepFailed() ui.Look { return ui.NewLook("Failed", ui.IconFailed, ui.Bad) }

func stepWaiting() ui.Look { return ui.NewLook("Waiting", ui.IconClock, ui.Quiet) }

func (f FirstSteps) steps(ctx context.Context) []firstStep {
	return []firstStep{f.reachSalt(ctx), f.installFormula(), f.acceptKeys(), f.setUpMinions(ctx), f.scan(), f.getAdvisories()}
}

func (f FirstSteps) accepted() int {
	return f.Counts.ByStatus[fleet.Online] + f.Counts.ByStatus[fleet.Offline]
}

func (f FirstSteps) find(matches func(fleet.Minion) bool) (fleet.Minion, bool) {
	if i := slices.IndexFunc(f.Sample, matches); i >= 0 {
		return f.Sample[i], true
	}
	return fleet.Minion{}, false
}

func setUpFailed(minion fleet.Minion) bool {
	return minion.FailureKind == patch.SetupFailed
}

func scanUnsupported(minion fleet.Minion) bool {
	return minion.Scan == fleet.ScanUnsupported
}

func (f FirstSteps) reachSalt(ctx context.Context) firstStep {
	step := firstStep{title: "Reach Salt", state: stepDone(), detail: "Saltern signs in to salt-api and reads the keys."}
	for _, poller := range f.Pollers {
		switch {
		case poller.Name != fleet.PollKeys:
		case poller.Error != "":
			step.state, step.detail, step.label, step.path = stepFailed(), poller.Error, "Find the cause", "/settings/salt"
			if ui.From(ctx).SeveralMasters {
				step.detail = poller.Master + ": " + step.detail
			}
			return step
		case poller.LastSuccess == nil:
			step.state, step.detail, step.label, step.path = stepBusy(), "Salt has not answered yet.", "Check the connection", "/settings/salt"
		}
	}
	return step
}

// installFormula goes by what minions say, since the Salt account may not list the master's files.
func (f FirstSteps) installFormula() firstStep {
	step := firstStep{title: "Put the formula on the master", state: ui.NewLook("Unconfirmed", ui.IconUnknown, ui.Quiet), command: "saltern formula /srv/salt",
		detail: "The first minion that is set up confirms it. If you have not yet, run this on the master:"}
	if minion, found := f.find(scanUnsupported); found {
		step.state, step.detail, step.command = stepDone(), minion.ID+" runs it.", ""
	} else if minion, found := f.find(func(m fleet.Minion) bool {
		return setUpFailed(m) && salt.SaysNoSuchState(m.FailureText)
	}); found {
		step.state, step.detail = stepFailed(), minion.ID+" found no "+salt.SetupState+" in the master's file_roots. Run this on the master:"
	}
	return step
}

func (f FirstSteps) acceptKeys() firstStep {
	step := firstStep{title: "Accept minions' keys", state: stepToDo(), label: "Open Keys", path: "/keys",
		detail: "No key is waiting. Point a minion at the master, and its key appears."}
	if pending := f.Counts.ByStatus[fleet.Pending]; pending > 0 {
		step.detail, step.label, step.path = ui.Count(pending, "pending key")+" to review.", "Review keys", "/keys?status=pending"
	} else if f.accepted() > 0 {
		step.detail, step.label, step.path = "", "", ""
	}
	if f.accepted() > 0 {
		step.state, step.detail = stepDone(), ui.Count(f.accepted(), "key")+" accepted. "+step.detail
	}
	return step
}

func (f FirstSteps) setUpMinions(ctx context.Context) firstStep {
	step := firstStep{title: "Set minions up", state: stepWaiting(), detail: "This copies the formula's modules to each minion, and installs no package."}
	if lacking := f.Counts.ByNeed[fleet.NeedSetup]; lacking > 0 {
		step.state, step.detail = stepToDo(), "Modules are missing on "+ui.Count(lacking, "minion")+". Setting up copies them, and installs no package."
		step.label, step.path = "Set up on the Patching page", ui.Path("/patching", "need", string(fleet.NeedSetup))
		if ui.From(ctx).ReadOnly {
			step.detail += " This console is read-only, so run this on the master:"
			step.path, step.command = "", "salt '*' state.apply "+salt.SetupState
		}
	} else if _, found := f.find(scanUnsupported); found {
		step.state = stepDone()
	}
	if _, found := f.find(func(m fleet.Minion) bool { return m.FailureKind == patch.SettingUp }); found {
		step.state, step.detail = stepBusy(), "Minions are fetching the modules."
	} else if minion, found := f.find(setUpFailed); found {
		step.state, step.detail = stepFailed(), minion.ID+": "+minion.FailureText
	}
	return step
}

func (f FirstSteps) scan() firstStep {
	step := firstStep{title: "Get the first scan", state: stepWaiting(), detail: "It starts by itself once a minion is set up, and changes nothing."}
	minion, found := f.find(func(m fleet.Minion) bool { return !m.NeedsSetup && m.Scan != fleet.ScanUnknown })
	switch {
	case found:
		step.state, step.detail = stepFailed(), minion.ID+": "+minion.FailureText
	case f.accepted() > 0 && f.Counts.ByStatus[fleet.Online] == 0:
		step.detail = "No accepted minion is online yet."
	case f.accepted() > f.Counts.ByNeed[fleet.NeedSetup]:
		step.state, step.detail = stepBusy(), "Asking minions for their updates."
	default:
		return step
	}
	step.label, step.path = "Open Patching", "/patching"
	return step
}

func (f FirstSteps) getAdvisories() firstStep {
	step := firstStep{title: "Get vendors' advisories", state: stepDone(), label: "Open Feeds", path: advisoryview.Path,
		detail: "Those for each release are fetched once a minion that runs it has been scanned."}
	switch f.Feeds.Use {
	case advisory.Off:
		step.state, step.detail = ui.NewLook("Optional", ui.IconSkipped, ui.Quiet), "They tell which CVEs each host is exposed to."
		if step.offersFeeds = len(f.Feeds.Public) > 0; step.offersFeeds {
			step.detail += " This downloads from " + strings.Join(f.Feeds.Public, " and ") + ", now and every hour."
		}
	case advisory.Trial:
		step.state = stepWaiting()
		step.detail += " You then see what they would change, and turn them on."
	}
	return step
}
