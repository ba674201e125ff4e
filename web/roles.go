package web

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

func (s *Server) listRoles(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	roles, err := s.console.Accounts.Roles(r.Context(), actor)
	if err := cmp.Or(actor.Require(permit.ManageRole), err); err != nil {
		return err
	}
	return s.renderAccessPage(w, r, page{title: "Roles", content: pages.Roles(roles)}, nil)
}

func roleDraft(r *http.Request) account.RoleDraft {
	return account.RoleDraft{Name: cmp.Or(pathValue(r, "name"), strings.TrimSpace(r.Form.Get("name"))),
		Description: strings.TrimSpace(r.Form.Get("description")), Permissions: typedLines(r.Form.Get("permissions"))}
}

func (s *Server) showRole(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	return s.renderRole(w, r, actor, nil)
}

// renderRole shows the editor. What is being typed lives in the URL, so the preview survives live updates.
func (s *Server) renderRole(w http.ResponseWriter, r *http.Request, actor permit.Actor, refusal error) error {
	if err := actor.Require(permit.ManageRole); err != nil {
		return cmp.Or(refusal, err)
	}
	view := pages.RoleEditor{Draft: roleDraft(r)}
	if name := pathValue(r, "name"); name != "" {
		role, err := s.console.Accounts.Role(r.Context(), actor, name)
		if err != nil {
			return err
		}
		if view.Stored = &role; role.BuiltIn || !r.Form.Has("permissions") {
			view.Draft = account.RoleDraft{Name: role.Name, Description: role.Description, Permissions: permit.Texts(role.Permissions)}
		}
	}
	rules, err := s.console.Accounts.Preview(r.Context(), actor, view.Draft.Permissions)
	if view.Rules = rules; fault.Is(err, fault.Invalid) {
		view.Problem = fault.From(err).Message
	} else if err != nil {
		return err
	}
	p := page{title: cmp.Or(pathValue(r, "name"), "New role"), content: pages.EditRole(view)}
	if refusal != nil {
		p.url = view.Path() + "?" + url.Values{"name": {view.Draft.Name}, "description": {view.Draft.Description}, "permissions": {r.Form.Get("permissions")},
			"seen": {revision.BaseOf(r.Context()).Seen.Encode()}}.Encode()
	}
	return s.renderAccessPage(w, r, p, refusal)
}

func (s *Server) saveRole(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	draft, save := roleDraft(r), s.console.Accounts.UpdateRole
	if pathValue(r, "name") == "" {
		save = s.console.Accounts.CreateRole
	}
	if err := save(r.Context(), actor, draft); err != nil {
		return s.renderRole(w, r, actor, err)
	}
	s.flash(r, ui.Good, "Saved the role "+draft.Name+".")
	s.redirect(w, r, rolesPath)
	return nil
}

func (s *Server) deleteRole(r *http.Request, actor permit.Actor) (done, error) {
	name := pathValue(r, "name")
	return done{path: rolesPath, message: "Deleted the role " + name + "."}, s.console.Accounts.DeleteRole(r.Context(), actor, name)
}
