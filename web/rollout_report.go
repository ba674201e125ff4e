package web

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// exportRollout answers with a row for each minion of a rollout that the actor may view.
func (s *Server) exportRollout(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	found, err := s.console.Rollouts.Get(r.Context(), actor, pathNumber(r, "id"))
	if err != nil {
		return err
	}
	headings := []string{"Minion", "Master", "Status", "Message", "Wave", "Started", "Finished",
		"Rebooted", "Planned", "Changed", "Rollout", "Change reference", "Confirmed by", "Approved by", "Left"}
	s.sendCSV(w, r, fmt.Sprintf("rollout-%d.csv", found.ID), headings, func(file report.CSV) error {
		for _, host := range found.Hosts {
			wave := ""
			if host.Wave != nil {
				wave = rollout.WaveName(*host.Wave)
			}
			if err := file.Row(host.ID, host.Master, string(host.Status), host.Message, wave, momentCell(host.StartedAt), momentCell(host.FinishedAt),
				yesNoCell(host.Rebooted), changesCell(host.Plan), changesCell(host.Result),
				strconv.FormatInt(found.ID, 10), found.ChangeReference, found.ConfirmedBy, found.ApprovedBy, leftCell(host.Shortfall)); err != nil {
				return err
			}
		}
		return nil
	})
	return nil
}

func changesCell(changes []salt.Change) string {
	return strings.Join(slicex.Map(changes, func(change salt.Change) string {
		return change.Package + " " + cmp.Or(change.Old, "none") + " → " + cmp.Or(change.New, "none")
	}), "; ")
}

func leftCell(shortfall *rollout.Shortfall) string {
	if shortfall == nil {
		return ""
	}
	return strings.Join(slicex.Map(shortfall.Left, func(left salt.Omission) string { return left.Package + " (" + left.Why + ")" }), "; ")
}
