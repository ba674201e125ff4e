package overviewview

import (
	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/report"
	advisoryview "github.com/saltern/saltern/templ/advisory"
	reportview "github.com/saltern/saltern/templ/report"
	"github.com/saltern/saltern/templ/ui"
)

// SecretTrouble is what is amiss with the stored secrets.
type SecretTrouble struct {
	// Key says why no secret can be stored.
	Key string
	// Destinations, and the second factors of Users, were stored under another key.
	Destinations, Users []string
	// ChangeCheck means that the secret of the check of change references was, too.
	ChangeCheck bool
}

func (t SecretTrouble) errands() (errands []errand) {
	if t.Key != "" {
		errands = append(errands, errand{icon: ui.IconLock, tone: ui.Bad, title: "The secret key needs attention", detail: t.Key})
	}
	if len(t.Destinations) > 0 {
		errands = append(errands, errand{ui.IconLock, ui.Bad, "Nothing is sent to " + fault.Names(t.Destinations),
			"The secrets were stored under another secret key. Put that key back, or enter them again.", "Enter them", "/settings/notifications"})
	}
	if t.ChangeCheck {
		errands = append(errands, errand{ui.IconLock, ui.Bad, "No change reference can be checked",
			"The check's secret was stored under another secret key. Put that key back, or enter it again.", "Enter it", "/settings/approvals/check"})
	}
	if len(t.Users) > 0 {
		errands = append(errands, errand{ui.IconLock, ui.Bad, "Only recovery codes work for " + fault.Names(t.Users),
			"The second factor was stored under another secret key. Put that key back, or have it set up again.", "See users", "/settings/users"})
	}
	return errands
}

func feedErrands(use advisory.Use) []errand {
	if use != advisory.Trial {
		return nil
	}
	return []errand{{ui.IconSecurity, ui.Warn, "Advisory feeds are on trial", "They count for nothing until you turn them on.", "See what changes", advisoryview.Path}}
}

func reportErrands(schedules []report.Schedule) (errands []errand) {
	for _, r := range schedules {
		switch title := "The report “" + r.Name + "”"; {
		case r.StopReason != "":
			errands = append(errands, errand{ui.IconHeld, ui.Warn, title + " has stopped", r.StopReason, "Review", reportview.Path(r.ID)})
		case len(r.Missed) > 0:
			errands = append(errands, errand{ui.IconFailed, ui.Warn, title + " did not reach everyone",
				"It is missing for " + fault.Names(r.Missed[len(r.Missed)-1].Recipients) + ".", "Resend", reportview.Path(0)})
		}
	}
	return firstErrands(errands, "More scheduled reports need you", reportview.Path(0))
}
