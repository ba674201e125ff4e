package jobsweb

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/permit"
	jobsview "github.com/saltern/saltern/templ/jobs"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/page"
)

func postedRun(r *page.Request) jobsview.RunPage {
	get := r.PostForm.Get
	sent, _ := url.ParseQuery(get("sent")) // it only decides what is shown
	return jobsview.RunPage{Sent: sent, AsForm: get("mode") == "form", SaveAs: get("name"), Share: get("shared") != "", Draft: jobs.Draft{
		Master: get("master"), Text: get("text"), Format: callformat.Format(get("format")),
		Form: callformat.Form{Client: callformat.Client(get("client")), Target: get("target"), TargetType: get("target_type"), Function: get("fun"), Line: get("arguments")}}}
}

func (h Handlers) showRun(r *page.Request) (err error) {
	if page.IsLiveUpdate(r.Request) {
		// A call can hold secrets, so it is never in the address, and fetching that again would lose the review.
		r.Writer.Header().Set("HX-Reswap", "none")
		r.Writer.WriteHeader(http.StatusNoContent)
		return nil
	}
	view := jobsview.RunPage{AsForm: r.Form.Get("mode") == "form"}
	if jid := r.Form.Get("job"); jid != "" {
		view.Draft, err = h.Jobs.Again(r.Context(), r.Actor, jobs.Name{Master: r.Form.Get("master"), JID: jid})
	} else if r.Form.Has("saved") {
		var command jobs.Command
		command, err = h.Jobs.Command(r.Context(), r.Actor, page.ParseID(r.Form.Get("saved")))
		view.Draft.Text = command.Text
	}
	if err != nil {
		return err
	}
	return h.renderRun(r, view, nil)
}

// renderRun shows the page with what was typed, and with problem if the user can do something about it.
func (h Handlers) renderRun(r *page.Request, view jobsview.RunPage, problem error) (err error) {
	if view.Commands, err = h.Jobs.Commands(r.Context(), r.Actor); err != nil {
		return err
	}
	view.Masters = r.Masters()
	path := "/run"
	if view.AsForm {
		path += "?mode=form"
	}
	return r.Render(page.Page{Title: "Run", Content: jobsview.Run(view), Refusal: problem, URL: path})
}

// renderReview shows the posted call's review, after problem if there was one.
func (h Handlers) renderReview(r *page.Request, view jobsview.RunPage, problem error) error {
	preview, err := h.Jobs.Preview(r.Context(), r.Actor, view.Draft)
	if err == nil {
		view.Preview = &preview
	} else if problem == nil {
		problem = err
	}
	return h.renderRun(r, view, problem)
}

func (h Handlers) reviewCall(r *page.Request) error {
	return h.renderReview(r, postedRun(r), nil)
}

func (h Handlers) runCall(r *page.Request) error {
	view := postedRun(r)
	request := jobs.Request{Draft: view.Draft, Confirmation: r.PostForm.Get("confirmation")}
	request.Call, _ = strconv.Atoi(r.PostForm.Get("call")) // 0 is refused unless there is one call
	started, err := h.Jobs.Run(r.Context(), r.Actor, request)
	parsed, _ := view.Draft.Parse() // Run has reported any error
	switch {
	case started.JID == "" || fault.Is(err, fault.Internal):
		return h.renderReview(r, view, err)
	case len(parsed.Calls) > 1:
		// The other calls are still to be sent, and only this page holds them.
		view.Sent.Set(strconv.Itoa(request.Call), started.JID)
		return h.renderReview(r, view, err)
	case err != nil:
		r.Flash(ui.Bad, fault.From(err).Message)
	}
	if _, hidden := h.Jobs.Get(r.Context(), r.Actor, started.Name); hidden == nil {
		return r.Redirect(jobPath(r, started.Name))
	}
	if err == nil {
		r.Flash(ui.Good, "Sent as job "+started.JID+". Seeing its results needs "+permit.ViewJob.String()+".")
	}
	return r.Redirect("/run")
}

func (h Handlers) saveCommand(r *page.Request) error {
	view := postedRun(r)
	command, err := h.Jobs.Save(r.Context(), r.Actor, view.SaveAs, view.Share, view.Draft)
	if err != nil {
		return h.renderReview(r, view, err)
	}
	message := "Saved as " + command.Name + "."
	if strings.Contains(command.Text, callformat.RedactedText) {
		message += " Its secrets and pillar values were left out: fill them in when you run it."
	}
	return r.Done("/run?saved="+strconv.FormatInt(command.ID, 10), message)
}
