package salt

import (
	"context"
	"errors"
	"time"
)

const downloadStateID = "patch-download"

// DownloadRight is one that patching can do without.
func DownloadRight() Right { return onState(DownloadState, "download a rollout's packages ahead") }

// Sourcing says how a plan's versions are to be had. Anything but the zero value takes ability.Download.
type Sourcing struct {
	// Downloads names the store that DownloadRequest filled.
	Downloads string
	// Partial lets the rest of the plan be installed when some of its versions are gone.
	Partial bool
	// Without names the repositories that need not answer, and that nothing is taken from. It takes ability.Remedy.
	Without []string
}

func (s Sourcing) addTo(settings map[string]any) {
	if s.Downloads != "" {
		settings["downloads"] = s.Downloads
	}
	if s.Partial {
		settings["partial"] = true
	}
	if len(s.Without) > 0 {
		settings["without"] = s.Without
	}
}

// DownloadRequest has minions fetch a plan's packages into a store. An empty plan deletes the store.
type DownloadRequest struct {
	JID     string
	Minions []string
	Store   string
	Plan    []Change
	// Without is as in Sourcing.
	Without []string
	// StartBy keeps a job that Salt delivers late from undoing the one after it.
	StartBy time.Time
	// KeepUntil, unless zero, is how long the store must last even if nothing uses it.
	KeepUntil time.Time
}

// Downloaded is what a store holds.
type Downloaded struct {
	Packages int   `json:"packages"`
	Bytes    int64 `json:"bytes"`
}

// May returns an error of ACLDenied if the login shows that the master would deny a right.
// That spares the master a denied publish, which puts its root key on the event bus.
func (a *Applier) May(right Right) error {
	master := a.handle.master
	if held := master.session.held(); held != nil && len(held.account.Perms) > 0 && !right.GrantedBy(held.account.Perms) {
		return master.denials.explain(right)
	}
	return nil
}

// Download starts a job that installs nothing, and that does no harm if it runs twice.
func (a *Applier) Download(ctx context.Context, req DownloadRequest) (Submitted, error) {
	settings, err := formulaSettings("", append([]Change{}, req.Plan...))
	if err = errors.Join(err, checkExactIDs(req.Minions)); err != nil {
		return Submitted{}, refused("No download was sent: %v.", err)
	}
	Sourcing{Downloads: req.Store, Without: req.Without}.addTo(settings)
	settings["start_by"] = req.StartBy.Unix()
	if !req.KeepUntil.IsZero() {
		settings["keep_until"] = req.KeepUntil.Unix()
	}
	return a.handle.submit(ctx, req.JID, a.handle.master.config.stateCall(req.Minions, DownloadState, false, settings))
}

// DecodeDownloadRun reads one minion's return from a job of Applier.Download. It passes only if it says what the store holds.
func DecodeDownloadRun(ret Return) PatchRun {
	states := DecodeStateRun(ret)
	run := PatchRun{Failure: states.Failure}
	problem := wrongShape("it has no state %s that says what is downloaded", downloadStateID)
	for _, state := range states.Value.States {
		if state.ID != downloadStateID || state.fields[pillarKey] == nil {
			continue
		}
		fields, _ := decodeObject(state.fields[pillarKey])
		r := &fieldReader{fields: fields}
		run.Refused, run.BusyWith, run.RunNotes = optional[string](r, "refused"), optional[string](r, "busy_with"), readRunNotes(r)
		run.Downloaded = need[Downloaded](r, "downloaded")
		switch {
		case state.Failed() && state.Comment != "":
			states.Failure = failure(NonzeroRetcode, state.Comment)
		case r.bad == "" && state.Result != nil:
			problem = nil
		}
	}
	if states.Failure != nil {
		problem = states.Failure
	}
	if problem != nil {
		run.Problem, run.Comment = problem.Text, problem.Text
	}
	return run
}
