package jobsapi

import (
	"context"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
)

// CallDraft is a call, given field by field or as text.
type CallDraft struct {
	Target     string     `json:"target,omitempty" doc:"For the type list, ids separated by commas. It also serves a text that names no target."`
	TargetType string     `json:"target_type,omitempty" doc:"glob by default."`
	Function   string     `json:"fun,omitempty"`
	Args       []string   `json:"args,omitempty"`
	Kwargs     exactValue `json:"kwargs,omitempty"`
	Client     string     `json:"client,omitempty" enum:"local,runner,wheel"`
	Text       string     `json:"text,omitempty" doc:"Calls in any format, in place of fun, args, kwargs and client."`
	Format     string     `json:"format,omitempty" doc:"The format of text, if it is not to be detected."`
}

// exactValue is a JSON object that keeps 1.0 apart from 1, and every digit of a long number.
type exactValue map[string]any

func (v *exactValue) UnmarshalJSON(data []byte) (err error) {
	*v, err = callformat.DecodeJSON[map[string]any](data)
	return err
}

func (d CallDraft) draft(master api.Master) (jobs.Draft, error) {
	draft := jobs.Draft{Master: master.Master, Text: d.Text, Format: callformat.Format(d.Format), Form: callformat.Form{
		Client: callformat.Client(d.Client), Target: d.Target, TargetType: d.TargetType, Function: d.Function, Args: d.Args, Kwargs: d.Kwargs}}
	if d.Text != "" && (d.Function+d.Client != "" || len(d.Args)+len(d.Kwargs) > 0) {
		return draft, fault.New(fault.Invalid, "bad_call", "Give either text, or fun with its args and kwargs.")
	}
	return draft, nil
}

// CallRequest asks for a call to be run.
type CallRequest struct {
	CallDraft
	Call         int    `json:"call,omitempty" minimum:"1" doc:"Which of several calls in text, from 1."`
	Confirmation string `json:"confirmation,omitempty" maxLength:"200" doc:"From the call's preview. A raw call needs it, and it works once."`
}

// StartedJob is a job that was sent.
type StartedJob struct {
	JID     string   `json:"jid"`
	Minions []string `json:"minions"`
}

// CallPreview is what a draft would do.
type CallPreview struct {
	Format  *string       `json:"format"`
	Notes   []string      `json:"notes"`
	Calls   []CallReview  `json:"calls"`
	Formats []CallWritten `json:"formats"`
}

// CallReview is one call as Salt will read it.
type CallReview struct {
	Client       string         `json:"client"`
	Function     string         `json:"fun"`
	Args         []any          `json:"args"`
	Kwargs       map[string]any `json:"kwargs"`
	Options      map[string]any `json:"options"`
	Minions      []string       `json:"minions"`
	Offline      []string       `json:"offline"`
	Undecided    []string       `json:"undecided" doc:"Minions whose grains the master lacks. A raw call leaves them out."`
	Raw          bool           `json:"raw"`
	Allowed      bool           `json:"allowed"`
	Refusal      *api.Error     `json:"refusal,omitempty"`
	Confirmation *string        `json:"confirmation"`
}

// CallWritten is the calls in one format, or the reason why it cannot express them.
type CallWritten struct {
	Format string   `json:"format"`
	Text   *string  `json:"text"`
	Reason *string  `json:"reason"`
	Notes  []string `json:"notes"`
}

// SavedCommand is a saved call, without its secrets.
type SavedCommand struct {
	ID     int64  `json:"id"`
	Name   string `json:"name"`
	Owner  string `json:"owner"`
	Shared bool   `json:"shared"`
	Text   string `json:"text"`
}

// SavedCommandList is the user's own commands and the shared ones.
type SavedCommandList struct {
	Total    int            `json:"total"`
	Commands []SavedCommand `json:"commands"`
}

// NewSavedCommand is a call to save.
type NewSavedCommand struct {
	CallDraft
	Name   string `json:"name"`
	Shared bool   `json:"shared,omitempty"`
}

// onMaster is a body that is meant for one master.
type onMaster[T any] struct {
	api.Master
	Body T
}

func (h Handlers) runRoutes(r *api.Router) {
	api.Add(r, api.Post("/api/run", "run-call", "Run a call as a job").Accepted(), h.runCall)
	api.Add(r, api.Post("/api/run/preview", "preview-call", "Say what a call would do"), h.previewCall)
	api.Add(r, api.Get("/api/run/saved", "list-saved-commands", "List saved commands"), h.listCommands)
	api.Add(r, api.Post("/api/run/saved", "save-command", "Save a command").Created(), h.saveCommand)
	api.Add(r, api.Delete("/api/run/saved/{id}", "delete-saved-command", "Delete a saved command"), api.OnID(h.Jobs.DeleteCommand))
}

func (h Handlers) runCall(ctx context.Context, actor permit.Actor, in *onMaster[CallRequest]) (*api.Response[StartedJob], error) {
	draft, err := in.Body.draft(in.Master)
	if err != nil {
		return nil, err
	}
	started, err := h.Jobs.Run(ctx, actor, jobs.Request{Draft: draft, Call: in.Body.Call, Confirmation: in.Body.Confirmation})
	if err != nil && started.JID != "" && !fault.Is(err, fault.Internal) {
		known := fault.From(err)
		err = fault.New(known.Kind, known.Code, "%s See job %s.", known.Message, started.JID)
	}
	return api.Respond(StartedJob{started.JID, api.OrEmpty(started.Minions)}, err)
}

func (h Handlers) previewCall(ctx context.Context, actor permit.Actor, in *onMaster[CallDraft]) (*api.Response[CallPreview], error) {
	draft, err := in.Body.draft(in.Master)
	if err != nil {
		return nil, err
	}
	preview, err := h.Jobs.Preview(ctx, actor, draft)
	return api.Respond(CallPreview{api.Optional(string(preview.Format)), api.OrEmpty(preview.Notes), slicex.Map(preview.Reviews, callReviewOf),
		slicex.Map(preview.Formats, func(written callformat.Written) CallWritten {
			return CallWritten{string(written.Format), api.Optional(written.Text), api.Optional(written.Reason), api.OrEmpty(written.Notes)}
		})}, err)
}

func callReviewOf(review jobs.Review) CallReview {
	call := review.Call
	out := CallReview{Client: string(call.Client.Family()), Function: call.Function, Args: api.OrEmpty(call.Args), Kwargs: api.OrEmptyMap(call.Kwargs),
		Options: api.OrEmptyMap(call.Options), Minions: api.OrEmpty(review.Minions), Offline: api.OrEmpty(review.Offline), Undecided: api.OrEmpty(review.Undecided),
		Raw: review.Raw, Allowed: review.Refusal == nil, Confirmation: api.Optional(review.Confirmation)}
	if review.Refusal != nil {
		out.Refusal = api.ErrorOf(review.Refusal)
	}
	return out
}

func savedCommandOf(command jobs.Command) SavedCommand {
	return SavedCommand{command.ID, command.Name, command.Owner, command.Shared, command.Text}
}

func (h Handlers) listCommands(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Response[SavedCommandList], error) {
	commands, err := h.Jobs.Commands(ctx, actor)
	return api.Respond(SavedCommandList{len(commands), slicex.Map(commands, savedCommandOf)}, err)
}

func (h Handlers) saveCommand(ctx context.Context, actor permit.Actor, in *struct{ Body NewSavedCommand }) (*api.Response[SavedCommand], error) {
	draft, err := in.Body.draft(api.Master{})
	if err != nil {
		return nil, err
	}
	command, err := h.Jobs.Save(ctx, actor, in.Body.Name, in.Body.Shared, draft)
	return api.Respond(savedCommandOf(command), err)
}
