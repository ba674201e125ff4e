package salt

import (
	"context"
	"encoding/json"
	"time"

	"github.com/saltern/saltern/internal/callformat"
)

// viewTimeout allows for a minion that is slow in mid-run, and is about as long as a person waits for a page.
const viewTimeout = 45 * time.Second

// RunView is how far a run has got on a minion, and what it has printed. It is zero if the minion has no record of it.
type RunView struct {
	RunID          string `json:"run_id"`
	Phase, Package string
	Log            string
	// Cut is how many bytes are left out of the log's middle.
	Cut int64 `json:"log_cut"`
}

// ViewRun asks minions about a run, which takes ability.Remedy.
func (r *Reader) ViewRun(ctx context.Context, ids []string, runID string, withLog bool) (Results[RunView], error) {
	call := callformat.Call{Client: callformat.LocalAsync, Target: listTarget(ids), Function: DefaultStatusFunction, Kwargs: map[string]any{"run": runID, "log": withLog}}
	return ask(ctx, r.handle, ids, call, min(viewTimeout, r.handle.master.config.MinionTimeout), unlessError(func(raw json.RawMessage) (RunView, *Failure) {
		fields, _ := decodeObject(raw)
		reader := &fieldReader{fields: fields}
		view := nullable[RunView](reader, "run")
		if reader.bad != "" || view.RunID != "" && view.RunID != runID {
			return RunView{}, wrongShape("it does not describe the run")
		}
		return view, nil
	}))
}
