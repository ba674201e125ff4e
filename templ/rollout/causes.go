package rolloutview

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/templ/ui"
)

const (
	listedCauses = 6
	gistBytes    = 300
)

// cause is the minions that went wrong in the same way.
type cause struct {
	key   string
	hosts []rollout.Host
}

// causeKey is the same for messages that differ only in numbers and the minion's id. It is empty if nothing went wrong.
func causeKey(host rollout.Host) string {
	if !host.WentWrong() && host.Status != rollout.HostIncomplete || host.Status.InFlight() {
		return ""
	}
	words := strings.FieldsFunc(strings.ReplaceAll(host.Explanation(), host.ID, ""), unicode.IsDigit)
	return ui.RowID(string(host.Status), strings.Join(words, ""))
}

// gist is the start of the first minion's message.
func (c cause) gist() string {
	return postgres.Clip(prose.OneLine(c.hosts[0].Explanation()), gistBytes)
}

// causes returns what went wrong: the most urgent status first, then the most common.
func (d RolloutDetail) causes() (causes []cause) {
	for key, hosts := range slicex.GroupBy(d.Hosts, causeKey) {
		if key != "" {
			causes = append(causes, cause{key, hosts})
		}
	}
	order := hostOrder()
	slices.SortFunc(causes, func(a, b cause) int {
		return cmp.Or(slices.Index(order, a.hosts[0].Status)-slices.Index(order, b.hosts[0].Status), len(b.hosts)-len(a.hosts), cmp.Compare(a.key, b.key))
	})
	return causes
}

// outcome accounts for every minion of a finished rollout in a sentence.
func (d RolloutDetail) outcome() string {
	var parts []string
	unclassified := "had only updates not known to be security ones"
	if d.Scope.MinSeverity != "" {
		unclassified = "had only fixes of unknown severity"
	}
	for _, part := range []struct {
		status rollout.HostStatus
		words  string
	}{
		{rollout.HostSucceeded, "succeeded"}, {rollout.HostUpToDate, "had " + strings.ToLower(d.kind.Needless)},
		{rollout.HostExcluded, "had only excluded updates"}, {rollout.HostUnclassified, unclassified},
		{rollout.HostIncomplete, "ended incomplete"}, {rollout.HostFailed, "failed"},
		{rollout.HostUnknown, "left the outcome unknown"}, {rollout.HostPlanFailed, "failed the dry run"}, {rollout.HostSkipped, "skipped"},
		{rollout.HostUnsupported, "left out as unsupported"}, {rollout.HostApplying, "still applying"}, {rollout.HostRebooting, "still rebooting"},
	} {
		if count := d.Counts[part.status]; count > 0 {
			parts = append(parts, ui.Number(count)+" "+part.words)
		}
	}
	text := "Of " + ui.Count(d.Total, "minion") + ", " + strings.Join(parts, ", ") + "."
	if rebooted := slicex.Count(d.Hosts, rollout.Host.Rebooted); rebooted > 0 {
		text += " It rebooted " + ui.Count(rebooted, "minion") + "."
	}
	return text
}
