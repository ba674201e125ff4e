package report

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// RolloutSheet has a row for each minion of a rollout.
func RolloutSheet(found rollout.Rollout) Sheet {
	headings := []string{"Minion", "Master", "Status", "Message", "Wave", "Started", "Finished",
		"Rebooted", "Planned", "Changed", "Rollout", "Change reference", "Confirmed by", "Approved by", "Left", "CVEs in plan", "Exploited CVEs in plan"}
	// Only a rollout that is part of a chain, or has a name, has the last columns.
	var last []string
	promotions := slicex.Filter(found.FollowUps, func(later rollout.Summary) bool { return later.Follows.As == rollout.AsPromotion })
	if found.Scope.Promotion != nil || len(promotions) > 0 {
		headings = append(headings, "Promoted from", "Promoted to")
		last = []string{idsCell(found.Scope.Promotion.Chain()), idsCell(slicex.Map(promotions, func(later rollout.Summary) int64 { return later.ID }))}
	}
	if found.Name != "" {
		headings, last = append(headings, "Name"), append(last, found.Name)
	}
	return Sheet{fmt.Sprintf("rollout-%d.csv", found.ID), headings, func(file CSV) error {
		countCVEs := found.CVEs.Counter()
		for _, host := range found.Hosts {
			cves, exploited := cveCells(countCVEs(host))
			wave := ""
			if host.Wave != nil {
				wave = rollout.WaveName(*host.Wave)
			}
			// Beside a plan of packages, the steps only say what a restart would take.
			planned := host.Work.Steps
			if len(host.Plan) > 0 && !found.Options.RestartServices {
				planned = nil
			}
			row := []string{host.ID, host.Master, string(host.Status), host.Message(), wave, MomentCell(host.StartedAt), MomentCell(host.FinishedAt),
				YesNoCell(host.Rebooted()), changesCell(host.Plan, planned), changesCell(host.Result, host.Work.Taken),
				strconv.FormatInt(found.ID, 10), found.ChangeReference, found.ConfirmedBy, found.ApprovedBy, leftCell(host.Shortfall), cves, exploited}
			if err := file.Row(append(row, last...)...); err != nil {
				return err
			}
		}
		return nil
	}}
}

func idsCell(ids []int64) string {
	return strings.Join(slicex.Map(ids, func(id int64) string { return strconv.FormatInt(id, 10) }), "; ")
}

func changesCell(changes []salt.Change, steps []salt.Step) string {
	packages := slicex.Map(changes, func(change salt.Change) string {
		return change.Package + " " + cmp.Or(change.Old, "none") + " → " + cmp.Or(change.New, "none")
	})
	return strings.Join(append(packages, slicex.Map(steps, func(step salt.Step) string {
		return strings.TrimSpace(step.Action + " " + step.Name + " " + step.Version)
	})...), "; ")
}

// cveCells are empty for what is not known. So is the second for none, as no list of exploited CVEs may have been at hand.
func cveCells(count rollout.CVECount) (total, exploited string) {
	if !count.Said() {
		return "", ""
	}
	if total = strconv.Itoa(count.Total); count.Unknown > 0 {
		total = "at least " + total
	}
	if count.Exploited > 0 {
		exploited = strconv.Itoa(count.Exploited)
	}
	return total, exploited
}

func leftCell(shortfall *rollout.Shortfall) string {
	if shortfall == nil {
		return ""
	}
	return strings.Join(slicex.Map(shortfall.Left, func(left salt.Omission) string { return left.Package + " (" + left.Why + ")" }), "; ")
}
