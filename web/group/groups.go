package groupweb

import (
	"errors"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/hostlist"
	"github.com/saltern/saltern/internal/permit"
	groupview "github.com/saltern/saltern/templ/group"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/page"
)

const groupsPath = "/settings/groups"

func (h Handlers) listGroups(r *page.Request) error {
	groups, err := h.Groups.List(r.Context(), r.Actor)
	if err != nil {
		return err
	}
	return r.Show("Groups", groupview.Groups(groups), group.Topic)
}

func (h Handlers) showNewGroup(r *page.Request) error {
	form := groupview.GroupForm{Listed: r.Form.Get("kind") == "list", Draft: group.Draft{Search: r.Form.Get("search")}}
	return r.Show("New group", groupview.Group(form))
}

func (h Handlers) showGroup(r *page.Request) error {
	saved, err := h.Groups.Get(r.Context(), r.Actor, r.ID())
	if err != nil {
		return err
	}
	form := groupview.GroupForm{Saved: &saved, Listed: saved.Listed,
		Draft: group.Draft{Name: saved.Name, Search: saved.Search, Pasted: hostlist.WriteIDs(saved.MinionIDs)}}
	return r.Show(saved.Name, groupview.Group(form), group.Topic)
}

// saveGroup creates a group, or redefines the one in the path.
func (h Handlers) saveGroup(r *page.Request) (err error) {
	ctx, id := r.Context(), r.ID()
	form := groupview.GroupForm{Listed: r.PostForm.Has("list"),
		Draft: group.Draft{Name: r.PostForm.Get("name"), Search: r.PostForm.Get("search"), Pasted: r.PostForm.Get("list"), Consent: new(r.PostForm.Get("consent"))}}
	var saved group.Group
	if r.IsNew() {
		saved, err = h.Groups.Create(ctx, r.Actor, form.Draft)
	} else {
		saved, err = h.Groups.Update(ctx, r.Actor, id, form.Draft)
	}
	if err != nil {
		form.Consequences, _ = errors.AsType[group.Consequences](err)
		return r.Refuse(err, func() (page.Page, error) { return h.typedGroupPage(r, form) })
	}
	message, tone, path := "Saved "+saved.Name+", with "+ui.Count(saved.Members, "minion")+".", ui.Good, groupsPath
	if len(saved.UnknownIDs) > 0 {
		message += " Not known: " + ui.Count(len(saved.UnknownIDs), "id") + "."
		tone, path = ui.Warn, groupsPath+"/"+strconv.FormatInt(saved.ID, 10)
	}
	if saved.Members == 0 && !saved.Listed {
		message, tone = strings.TrimSpace(message+" "+fleet.SpacingHint(saved.Search)), ui.Warn
	}
	r.Flash(tone, message)
	return r.Redirect(path)
}

func (h Handlers) typedGroupPage(r *page.Request, form groupview.GroupForm) (page.Page, error) {
	err := r.Actor.Require(permit.EditSettings)
	if err == nil && !r.IsNew() {
		form.Saved = new(group.Group)
		*form.Saved, err = h.Groups.Get(r.Context(), r.Actor, r.ID())
	}
	return page.Page{Title: "Group", Content: groupview.Group(form)}, err
}
