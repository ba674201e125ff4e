package maintenanceweb

import (
	"cmp"
	"net/url"

	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	maintenanceview "github.com/saltern/saltern/templ/maintenance"
	"github.com/saltern/saltern/web/page"
)

const windowsPath = "/settings/windows"

func (h Handlers) calendarToEdit(r *page.Request) (maintenance.Calendar, error) {
	if err := r.Actor.Require(permit.EditSettings); err != nil {
		return maintenance.Calendar{}, err
	}
	return h.Windows.Calendar(r.Context(), r.Actor)
}

func (h Handlers) listWindows(r *page.Request) error {
	calendar, err := h.calendarToEdit(r)
	if err != nil {
		return err
	}
	return r.Show("Windows", maintenanceview.Windows(calendar), maintenance.Topic, group.Topic)
}

// windowForm is the form for the window in the path, or for a new one.
func (h Handlers) windowForm(r *page.Request) (form maintenanceview.WindowForm, err error) {
	form.Draft = maintenance.Draft{Zone: r.Zone().String(), Opens: "22:00", Closes: "04:00"}
	if form.Calendar, err = h.calendarToEdit(r); err != nil || r.IsNew() {
		return form, err
	}
	form.Saved, err = form.Calendar.Window(r.ID())
	form.Draft = form.Saved.Draft()
	return form, err
}

func (h Handlers) showWindow(r *page.Request) error {
	form, err := h.windowForm(r)
	if err != nil {
		return err
	}
	return r.Show(cmp.Or(form.Saved.Name, "New window"), maintenanceview.Window(form), maintenance.Topic)
}

func (h Handlers) saveWindow(r *page.Request) (err error) {
	typed, id := r.PostForm, r.ID()
	draft := maintenance.Draft{Name: typed.Get("name"), Zone: typed.Get("zone"), Weekdays: typed["weekday"], Week: typed.Get("week"),
		DaysAfter: page.Count(typed.Get("days_after")), Opens: typed.Get("opens"), Closes: typed.Get("closes"), Binding: bindingFrom(typed)}
	if r.IsNew() {
		id, err = h.Windows.Create(r.Context(), r.Actor, draft)
	} else {
		err = h.Windows.Update(r.Context(), r.Actor, id, draft)
	}
	return r.Answer(maintenanceview.WindowPath(id), "The window is saved. Check its next openings.", err, func() (page.Page, error) {
		form, err := h.windowForm(r)
		form.Draft = draft
		return page.Page{Title: "Window", Content: maintenanceview.Window(form)}, err
	})
}

// freezeForm is the form for the freeze in the path, or for a new one.
func (h Handlers) freezeForm(r *page.Request) (form maintenanceview.FreezeForm, err error) {
	form.Draft = maintenance.FreezeDraft{Zone: r.Zone().String()}
	if form.Calendar, err = h.calendarToEdit(r); err != nil || r.IsNew() {
		return form, err
	}
	form.Saved, err = form.Calendar.Freeze(r.ID())
	form.Draft = form.Saved.Draft(r.Zone())
	return form, err
}

func (h Handlers) showFreeze(r *page.Request) error {
	form, err := h.freezeForm(r)
	if err != nil {
		return err
	}
	return r.Show(cmp.Or(form.Saved.Reason, "New freeze"), maintenanceview.Freeze(form))
}

func (h Handlers) saveFreeze(r *page.Request) (err error) {
	typed := r.PostForm
	draft := maintenance.FreezeDraft{Reason: typed.Get("reason"), From: typed.Get("from"), Until: typed.Get("until"), Zone: typed.Get("zone"), Binding: bindingFrom(typed)}
	if r.IsNew() {
		_, err = h.Windows.CreateFreeze(r.Context(), r.Actor, draft)
	} else {
		err = h.Windows.UpdateFreeze(r.Context(), r.Actor, r.ID(), draft)
	}
	return r.Answer(windowsPath, "The freeze is saved.", err, func() (page.Page, error) {
		form, err := h.freezeForm(r)
		form.Draft = draft
		return page.Page{Title: "Freeze", Content: maintenanceview.Freeze(form)}, err
	})
}

func bindingFrom(form url.Values) maintenance.Binding {
	binding := maintenance.Binding{Everyone: form.Get("everyone") == "yes"}
	for _, id := range form["group"] {
		binding.GroupIDs = append(binding.GroupIDs, int64(page.Count(id)))
	}
	return binding
}
