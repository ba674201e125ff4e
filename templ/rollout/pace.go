package rolloutview

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
	maintenanceview "github.com/saltern/saltern/templ/maintenance"
	"github.com/saltern/saltern/templ/ui"
)

// paceInWords says in what order, and how many at a time, a plan's minions go.
func paceInWords(pace rollout.Pace) string {
	o, rest := pace.Options, 0
	for _, size := range pace.Waves {
		rest += size
	}
	var sentences []string
	subject := "All " + ui.Number(rest)
	if pace.Canary > 0 {
		first := "The canary, " + ui.Count(pace.Canary, "minion") + ", goes first and must succeed"
		if len(o.Canaries) == pace.Canary {
			first = "The canary, " + fault.Names(o.Canaries) + ", goes first and must succeed"
		}
		if o.SoakMinutes > 0 {
			first += ", then soaks for " + ui.Count(o.SoakMinutes, "minute")
		}
		sentences, subject = append(sentences, first+"."), "The other "+ui.Number(rest)
	}
	switch {
	case rest == 0:
	case rest == 1 && pace.Canary > 0:
		sentences = append(sentences, "The other one follows.")
	case rest == 1 && pace.Ready == 0:
		sentences = append(sentences, "The one minion goes, with no canary before it.")
	case rest == 1:
		sentences = append(sentences, "It is one minion, with no canary before it.")
	case min(slices.Max(pace.Waves), o.MaxInFlight) == 1:
		sentences = append(sentences, subject+" go one at a time.")
	case len(pace.Waves) == 1 && rest <= o.MaxInFlight && (len(pace.Obstacles) > 0 || o.SpreadGrain != ""):
		sentences = append(sentences, subject+" are in one wave, so those that can start go at the same time.")
	case len(pace.Waves) == 1 && rest <= o.MaxInFlight:
		sentences = append(sentences, subject+" go at the same time.")
	case len(pace.Waves) == 1:
		sentences = append(sentences, fmt.Sprintf("%s go in one wave, %s at a time.", subject, ui.Number(o.MaxInFlight)))
	default:
		largest := slices.Max(pace.Waves)
		sentences = append(sentences, fmt.Sprintf("%s go in %s, up to %s at a time.", subject, ui.Count(len(pace.Waves), "wave"), ui.Number(min(largest, o.MaxInFlight))))
	}
	if o.SpreadGrain != "" {
		sentences = append(sentences, fmt.Sprintf("At most %s with one value of %s can be down together.", ui.Number(o.SpreadLimit), o.SpreadGrain))
	}
	// With everything started at once, a failure has nothing left to stop.
	if rest > 1 && (len(pace.Waves) > 1 || rest > o.MaxInFlight || o.SpreadGrain != "") {
		sentences = append(sentences, "It pauses at "+ui.Count(*o.FailureBudget+1, "failure")+".")
	}
	text := strings.Join(sentences, " ")
	if pace.Ready == 0 && text != "" {
		// It follows "No minion can start now."
		return "Once that changes, " + strings.ToLower(text[:1]) + text[1:]
	}
	return text
}

// startInWords says when a plan would start if it were confirmed now.
func startInWords(ctx context.Context, page RolloutDetail) string {
	trigger, ready := "you confirm", page.Pace.Ready
	if page.Outlook.NeedsApproval {
		trigger = "it is approved"
	}
	start := startTime(ctx, page.Pace.Options, "on ")
	when := cmp.Or(start, "as soon as "+trigger)
	if start != "" && page.Outlook.NeedsApproval {
		when += ", if it is approved by then"
	}
	switch {
	case len(page.Pace.Obstacles) == 0:
		return "It starts " + when + "."
	case ready == 0:
		return "No minion can start " + cmp.Or(start, "now") + "."
	}
	return fmt.Sprintf("It starts %s, with %s of its %s.", when, ui.Number(ready), ui.Count(ready+len(page.Pace.Obstacles), "minion"))
}

// startTime is empty without one.
func startTime(ctx context.Context, o rollout.Options, prefix string) string {
	if o.StartAt == nil {
		return ""
	}
	return prefix + maintenanceview.CalendarTime(ctx, *o.StartAt)
}

// orderInWords says what the chosen canaries and the order of groups come to in this plan.
func orderInWords(pace rollout.Pace, groups []group.Choice) string {
	var sentences, tiers []string
	for i, minions := range pace.Tiers {
		if order := pace.Options.GroupOrder; i < len(order) {
			tiers = append(tiers, fmt.Sprintf("%s (%s)", groupName(groups, order[i]), ui.Number(minions)))
		} else if minions > 0 {
			tiers = append(tiers, fmt.Sprintf("the rest (%s)", ui.Number(minions)))
		}
	}
	if tiers != nil {
		sentences = append(sentences, "In order: "+strings.Join(tiers, ", then ")+".")
	}
	if len(pace.PassedOver) > 0 {
		sentences = append(sentences, "Not in this plan, and so no canary: "+fault.Names(pace.PassedOver)+".")
	}
	return strings.Join(sentences, " ")
}

// confirmLabel says what pressing the button leads to.
func confirmLabel(page RolloutDetail, minions int) string {
	verb, later := page.Scope.Kind().Button+" ", 0
	for _, obstacle := range page.Pace.Obstacles {
		if obstacle.Why == rollout.Closed || obstacle.Why == rollout.Behind {
			later++
		}
	}
	switch {
	case page.Outlook.NeedsApproval:
		return "Request approval for " + ui.Count(minions, "minion")
	case later == minions || page.Pace.Options.StartAt != nil:
		return "Schedule " + ui.Count(minions, "minion")
	case later > 0:
		return verb + ui.Number(minions-later) + " now, schedule " + ui.Number(later)
	}
	return verb + ui.Count(minions, "minion")
}

// obstacleInWords reads on from the names of the minions that it is about.
func obstacleInWords(ctx context.Context, obstacle rollout.Obstacle) string {
	switch {
	case obstacle.Why == rollout.Barred:
		return "Will be skipped: the exclusion " + strings.Join(obstacle.Patterns, ", ") + " was added after the dry run, and touches the plan."
	case obstacle.Why == rollout.Occupied:
		return "Can start once another rollout has finished or settled its work there."
	case obstacle.Why == rollout.Behind:
		return "Waits for a chosen canary or an earlier group that is held back."
	case obstacle.Opens == nil:
		return "Cannot start: no window will open."
	}
	return "Held back by a window or a freeze until " + maintenanceview.CalendarTime(ctx, *obstacle.Opens) + "."
}

// holdUp is the minions that have the same obstacle.
type holdUp struct {
	rollout.Obstacle
	hosts []rollout.Host
}

// holdUps puts those with no time first, then the soonest, and last those that only wait for them.
func holdUps(ctx context.Context, hosts []rollout.Host, obstacles map[int64]rollout.Obstacle) (found []holdUp) {
	held := slicex.Filter(hosts, func(host rollout.Host) bool { _, has := obstacles[host.Ref]; return has })
	for _, alike := range slicex.GroupBy(held, func(host rollout.Host) string { return obstacleInWords(ctx, obstacles[host.Ref]) }) {
		found = append(found, holdUp{obstacles[alike[0].Ref], alike})
	}
	last := map[bool]int{true: 1}
	slices.SortFunc(found, func(a, b holdUp) int {
		return cmp.Or(last[a.Why == rollout.Behind]-last[b.Why == rollout.Behind], cmp.Or(a.Opens, &time.Time{}).Compare(*cmp.Or(b.Opens, &time.Time{})), cmp.Compare(a.hosts[0].Ref, b.hosts[0].Ref))
	})
	return found
}
