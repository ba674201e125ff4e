package web

import (
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/hostlist"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

const groupsPath = "/settings/groups"

func (s *Server) listGroups(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	if err := actor.Require(permit.EditSettings); err != nil {
		return err
	}
	groups, err := s.console.Groups.List(r.Context(), actor)
	if err != nil {
		return err
	}
	return s.render(w, r, page{title: "Groups", content: pages.Groups(groups), follows: []postgres.Topic{group.Topic}})
}

func (s *Server) showNewGroup(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	if err := actor.Require(permit.EditSettings); err != nil {
		return err
	}
	form := pages.GroupForm{Listed: r.Form.Get("kind") == "list", Draft: group.Draft{Search: r.Form.Get("search")}}
	return s.render(w, r, page{title: "New group", content: pages.Group(form)})
}

func (s *Server) showGroup(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	if err := actor.Require(permit.EditSettings); err != nil {
		return err
	}
	saved, err := s.console.Groups.Get(r.Context(), actor, pathNumber(r, "id"))
	if err != nil {
		return err
	}
	form := pages.GroupForm{Saved: &saved, Listed: saved.Listed,
		Draft: group.Draft{Name: saved.Name, Search: saved.Search, Pasted: hostlist.WriteIDs(saved.MinionIDs)}}
	return s.render(w, r, page{title: saved.Name, content: pages.Group(form), follows: []postgres.Topic{group.Topic}})
}

// saveGroup creates a group, or redefines the one in the path.
func (s *Server) saveGroup(w http.ResponseWriter, r *http.Request, actor permit.Actor) (err error) {
	ctx, id := r.Context(), pathNumber(r, "id")
	form := pages.GroupForm{Listed: r.PostForm.Has("list"),
		Draft: group.Draft{Name: r.PostForm.Get("name"), Search: r.PostForm.Get("search"), Pasted: r.PostForm.Get("list"), Consent: new(r.PostForm.Get("consent"))}}
	var saved group.Group
	if pathValue(r, "id") == "" {
		saved, err = s.console.Groups.Create(ctx, actor, form.Draft)
	} else {
		saved, err = s.console.Groups.Update(ctx, actor, id, form.Draft)
	}
	if err != nil {
		return s.refuseGroup(w, r, actor, form, err)
	}
	message, tone, path := "Saved "+saved.Name+", with "+ui.Count(saved.Members, "minion")+".", ui.Good, groupsPath
	if len(saved.UnknownIDs) > 0 {
		message += " Not known: " + ui.Count(len(saved.UnknownIDs), "id") + "."
		tone, path = ui.Warn, groupsPath+"/"+strconv.FormatInt(saved.ID, 10)
	}
	if saved.Members == 0 && !saved.Listed {
		message, tone = strings.TrimSpace(message+" "+fleet.SpacingHint(saved.Search)), ui.Warn
	}
	s.flash(r, tone, message)
	s.redirect(w, r, path)
	return nil
}

// refuseGroup shows the form again as it was typed, with the reason.
func (s *Server) refuseGroup(w http.ResponseWriter, r *http.Request, actor permit.Actor, form pages.GroupForm, reason error) error {
	known := fault.From(reason)
	if known.Kind == fault.Internal || known.Kind == fault.NotFound || !actor.CanSome(permit.EditSettings) {
		return reason
	}
	if id := pathNumber(r, "id"); id != 0 {
		saved, err := s.console.Groups.Get(r.Context(), actor, id)
		if err != nil {
			return err
		}
		form.Saved = &saved
	}
	form.Refusal = known.Message
	form.Consequences, _ = errors.AsType[group.Consequences](reason)
	return s.render(w, r, page{title: "Group", content: pages.Group(form), status: int(known.Kind)})
}

func (s *Server) deleteGroup(r *http.Request, actor permit.Actor) (done, error) {
	return done{path: groupsPath, message: "The group is deleted."}, s.console.Groups.Delete(r.Context(), actor, pathNumber(r, "id"))
}

func (s *Server) acceptMissingGrains(r *http.Request, actor permit.Actor) (done, error) {
	return done{path: groupsPath, message: "Groups now go by what those minions report."}, s.console.Groups.AcceptMissingGrains(r.Context(), actor, pathNumber(r, "id"))
}
