package rollout

import (
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/salt"
)

// verify compares a reported success with the plan and with the host's fresh
// status. It describes any difference, and says whether the success stands.
func verify(host Host, status salt.PatchStatus) (message string, stands bool) {
	result := host.Result
	var unplanned, notInstalled, stillPending []string
	for _, change := range result {
		if !slices.ContainsFunc(host.Plan, sameOutcome(change)) {
			unplanned = append(unplanned, strings.TrimSpace(change.Package+" "+change.New))
		}
	}
	for _, change := range host.Plan {
		switch {
		case stillAwaits(status, change, host.Pinned):
			stillPending = append(stillPending, change.Package)
		case !slices.ContainsFunc(result, sameOutcome(change)):
			notInstalled = append(notInstalled, change.Package)
		}
	}
	message = strings.TrimSpace(sentence("Salt reported success, but these are still pending: ", stillPending) +
		sentence("Half-configured: ", status.HalfConfigured) +
		sentence("Changed, but not as planned: ", unplanned) +
		sentence("Planned, but not changed by this run: ", notInstalled))
	return message, len(stillPending) == 0 && len(status.HalfConfigured) == 0 && (!host.Pinned || len(unplanned) == 0)
}

func sameOutcome(change salt.Change) func(salt.Change) bool {
	return func(other salt.Change) bool { return other.Package == change.Package && other.New == change.New }
}

// stillAwaits reports whether a planned change has evidently not happened. The
// dry run of a site's own state may list kept-back packages that it never installs.
func stillAwaits(status salt.PatchStatus, change salt.Change, pinned bool) bool {
	if !pinned && slices.Contains(status.KeptBack, change.Package) {
		return false
	}
	if candidate, pending := status.PendingUpgrades[change.Package]; pending && candidate == change.New {
		return true
	}
	return change.Old != "" && slices.ContainsFunc(status.Packages, func(pending salt.PendingPackage) bool {
		return pending.Key == change.Package && pending.Installed == change.Old
	})
}

func sentence(lead string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	return lead + fault.Names(names) + ". "
}
