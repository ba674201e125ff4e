package api

import (
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// None is the input or output of an operation that has none.
type None = struct{}

// ID names one thing in the path.
type ID struct {
	ID int64 `path:"id"`
}

// WithID is a request about one thing, with a body.
type WithID[Body any] struct {
	ID   int64 `path:"id"`
	Body Body
}

// Paging is the optional window on a list.
type Paging struct {
	Limit  int `query:"limit" minimum:"1" doc:"The most rows to return. Without it, all are."`
	Offset int `query:"offset" minimum:"0"`
}

// Page is the window as the services take it.
func (p Paging) Page() postgres.Page {
	return postgres.Page{Limit: p.Limit, Offset: p.Offset}
}

// Master chooses among the masters, for an id that several know.
type Master struct {
	Master string `query:"master" doc:"Needed only when several masters know the id."`
}

// Named names minions of the master.
func (m Master) Named(ids []string) []fleet.Name {
	return slicex.Map(ids, func(id string) fleet.Name { return fleet.Name{Master: m.Master, ID: id} })
}

// MinionPath names one minion.
type MinionPath struct {
	ID string `path:"id"`
	Master
}

// Name is the name as the services take it.
func (p MinionPath) Name() fleet.Name {
	return fleet.Name{Master: p.Master.Master, ID: p.ID}
}

// MasterChoice narrows an action to one master.
type MasterChoice struct {
	Master string `query:"master" doc:"Without it, every master."`
}
