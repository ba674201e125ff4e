package rolloutweb

import (
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	rolloutview "github.com/saltern/saltern/templ/rollout"
	"github.com/saltern/saltern/web/page"
)

func (h Handlers) showLog(r *page.Request) error {
	log, err := h.Rollouts.Log(r.Context(), r.Actor, r.ID(), fleet.Name{Master: r.URL.Query().Get("master"), ID: r.Param("minion")})
	problem := ""
	if err != nil {
		// The minion is known once the reader may see its log.
		if log.Host.ID == "" || fault.Is(err, fault.Internal) {
			return err
		}
		problem = fault.From(err).Message
	}
	return r.Show("Log of "+log.Host.ID, rolloutview.Log(r.ID(), log, problem))
}
