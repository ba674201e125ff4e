package accountweb

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/revision"
	accountview "github.com/saltern/saltern/templ/account"
	"github.com/saltern/saltern/web/page"
)

func (h Handlers) listRoles(r *page.Request) error {
	roles, err := h.Accounts.Roles(r.Context(), r.Actor)
	if err := cmp.Or(r.Actor.Require(permit.ManageRole), err); err != nil {
		return err
	}
	return render(r, page.Page{Title: "Roles", Content: accountview.Roles(roles)}, nil)
}

func roleDraft(r *page.Request) account.RoleDraft {
	return account.RoleDraft{Name: cmp.Or(r.Param("name"), strings.TrimSpace(r.Form.Get("name"))),
		Description: strings.TrimSpace(r.Form.Get("description")), Permissions: page.Lines(r.Form.Get("permissions"))}
}

func (h Handlers) showRole(r *page.Request) error {
	return h.renderRole(r, nil)
}

// renderRole shows the editor. What is being typed lives in the URL, so the preview survives live updates.
func (h Handlers) renderRole(r *page.Request, refusal error) error {
	if err := r.Actor.Require(permit.ManageRole); err != nil {
		return cmp.Or(refusal, err)
	}
	view := accountview.RoleEditor{Draft: roleDraft(r)}
	if name := r.Param("name"); name != "" {
		role, err := h.Accounts.Role(r.Context(), r.Actor, name)
		if err != nil {
			return err
		}
		if view.Stored = &role; role.BuiltIn || !r.Form.Has("permissions") {
			view.Draft = account.RoleDraft{Name: role.Name, Description: role.Description, Permissions: permit.Texts(role.Permissions)}
		}
	}
	rules, err := h.Accounts.Preview(r.Context(), r.Actor, view.Draft.Permissions)
	if view.Rules = rules; fault.Is(err, fault.Invalid) {
		view.Problem = fault.From(err).Message
	} else if err != nil {
		return err
	}
	p := page.Page{Title: cmp.Or(r.Param("name"), "New role"), Content: accountview.EditRole(view)}
	if refusal != nil {
		p.URL = view.Path() + "?" + url.Values{"name": {view.Draft.Name}, "description": {view.Draft.Description}, "permissions": {r.Form.Get("permissions")},
			"seen": {revision.BaseOf(r.Context()).Seen.Encode()}}.Encode()
	}
	return render(r, p, refusal)
}

func (h Handlers) saveRole(r *page.Request) error {
	draft, save := roleDraft(r), h.Accounts.UpdateRole
	if r.Param("name") == "" {
		save = h.Accounts.CreateRole
	}
	if err := save(r.Context(), r.Actor, draft); err != nil {
		return h.renderRole(r, err)
	}
	return r.Done(rolesPath, "Saved the role "+draft.Name+".")
}

func (h Handlers) deleteRole(r *page.Request) error {
	name := r.Param("name")
	return r.Back(rolesPath, "Deleted the role "+name+".", h.Accounts.DeleteRole(r.Context(), r.Actor, name))
}
