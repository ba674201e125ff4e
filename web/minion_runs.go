package web

import (
	"context"

	"github.com/a-h/templ"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
)

func (s *Server) runHistory(context.Context, permit.Actor, fleet.Minion) (templ.Component, error) {
	return templ.NopComponent, nil
}
