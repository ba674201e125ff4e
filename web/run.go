package web

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

func postedRun(r *http.Request) pages.RunPage {
	get := r.PostForm.Get
	sent, _ := url.ParseQuery(get("sent")) // it only decides what is shown
	return pages.RunPage{Sent: sent, AsForm: get("mode") == "form", SaveAs: get("name"), Share: get("shared") != "", Draft: jobs.Draft{
		Master: get("master"), Text: get("text"), Format: callformat.Format(get("format")),
		Form: callformat.Form{Client: callformat.Client(get("client")), Target: get("target"), TargetType: get("target_type"), Function: get("fun"), Line: get("arguments")}}}
}

func (s *Server) showRun(w http.ResponseWriter, r *http.Request, actor permit.Actor) (err error) {
	if isLiveUpdate(r) {
		// A call can hold secrets, so it is never in the address, and fetching that again would lose the review.
		w.Header().Set("HX-Reswap", "none")
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	view := pages.RunPage{AsForm: r.Form.Get("mode") == "form"}
	if jid := r.Form.Get("job"); jid != "" {
		view.Draft, err = s.console.Jobs.Again(r.Context(), actor, jobs.Name{Master: r.Form.Get("master"), JID: jid})
	} else if r.Form.Has("saved") {
		var command jobs.Command
		id, _ := strconv.ParseInt(r.Form.Get("saved"), 10, 64) // nothing has the id 0
		command, err = s.console.Jobs.Command(r.Context(), actor, id)
		view.Draft.Text = command.Text
	}
	if err != nil {
		return err
	}
	return s.renderRun(w, r, actor, view, nil)
}

// renderRun shows the page with what was typed, and with problem if the user can do something about it.
func (s *Server) renderRun(w http.ResponseWriter, r *http.Request, actor permit.Actor, view pages.RunPage, problem error) (err error) {
	status := http.StatusOK
	if fault.Is(problem, fault.Internal) {
		return problem
	}
	if problem != nil {
		view.Problem, status = fault.From(problem).Message, int(fault.From(problem).Kind)
	}
	if view.Commands, err = s.console.Jobs.Commands(r.Context(), actor); err != nil {
		return err
	}
	view.Masters = s.console.Masters.Names()
	path := "/run"
	if view.AsForm {
		path += "?mode=form"
	}
	return s.render(w, r, page{title: "Run", content: pages.Run(view), status: status, url: path})
}

// renderReview shows the posted call's review, after problem if there was one.
func (s *Server) renderReview(w http.ResponseWriter, r *http.Request, actor permit.Actor, view pages.RunPage, problem error) error {
	preview, err := s.console.Jobs.Preview(r.Context(), actor, view.Draft)
	if err == nil {
		view.Preview = &preview
	} else if problem == nil {
		problem = err
	}
	return s.renderRun(w, r, actor, view, problem)
}

func (s *Server) reviewCall(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	return s.renderReview(w, r, actor, postedRun(r), nil)
}

func (s *Server) runCall(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	view := postedRun(r)
	request := jobs.Request{Draft: view.Draft, Confirmation: r.PostForm.Get("confirmation")}
	request.Call, _ = strconv.Atoi(r.PostForm.Get("call")) // 0 is refused unless there is one call
	started, err := s.console.Jobs.Run(r.Context(), actor, request)
	parsed, _ := view.Draft.Parse() // Run has reported any error
	switch {
	case started.JID == "" || fault.Is(err, fault.Internal):
		return s.renderReview(w, r, actor, view, err)
	case len(parsed.Calls) > 1:
		// The other calls are still to be sent, and only this page holds them.
		view.Sent.Set(strconv.Itoa(request.Call), started.JID)
		return s.renderReview(w, r, actor, view, err)
	case err != nil:
		s.flash(r, ui.Bad, fault.From(err).Message)
	}
	if _, hidden := s.console.Jobs.Get(r.Context(), actor, started.Name); hidden == nil {
		s.redirect(w, r, s.jobPath(started.Name))
		return nil
	}
	if err == nil {
		s.flash(r, ui.Good, "Sent as job "+started.JID+". Seeing its results needs "+permit.ViewJob.String()+".")
	}
	s.redirect(w, r, "/run")
	return nil
}

func (s *Server) saveCommand(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	view := postedRun(r)
	command, err := s.console.Jobs.Save(r.Context(), actor, view.SaveAs, view.Share, view.Draft)
	if err != nil {
		return s.renderReview(w, r, actor, view, err)
	}
	message := "Saved as " + command.Name + "."
	if strings.Contains(command.Text, callformat.RedactedText) {
		message += " Its secrets and pillar values were left out: fill them in when you run it."
	}
	s.flash(r, ui.Good, message)
	s.redirect(w, r, "/run?saved="+strconv.FormatInt(command.ID, 10))
	return nil
}

func (s *Server) deleteCommand(r *http.Request, actor permit.Actor) (done, error) {
	return done{path: "/run", message: "Deleted the saved command."}, s.console.Jobs.DeleteCommand(r.Context(), actor, pathNumber(r, "id"))
}
