package salt

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/slicex"
)

// Reader sends only calls that change nothing. Given no ids, its methods send nothing at all.
type Reader struct {
	handle  *handle
	patient []string
}

// quickTimeout suits functions that answer at once. Salt then asks whether the
// minion is still working, and by default gives it 10 s more to say so.
const quickTimeout = 5 * time.Second

// Patient returns a Reader whose Ping, Running and FindJob ask those of ids that
// stay silent once more, and then wait for MinionTimeout. Leave out the minions that are known to be dead.
func (r *Reader) Patient(ids []string) *Reader { return &Reader{r.handle, ids} }

// askQuickly does not begin with the long wait, which a call that a restarting minion has missed would use up.
func askQuickly[T any](ctx context.Context, r *Reader, ids []string, call callformat.Call, decodeOne decoder[T]) (Results[T], error) {
	results, err := ask(ctx, r.handle, ids, call, quickTimeout, decodeOne)
	if err != nil {
		return nil, err
	}
	var slow []string
	for _, id := range r.patient {
		if failed := results[id].Failure; failed != nil && failed.Silent() {
			slow = append(slow, id)
		}
	}
	late, err := ask(ctx, r.handle, slow, call, r.handle.master.config.MinionTimeout, decodeOne)
	if err != nil {
		return nil, err
	}
	maps.Copy(results, late)
	return results, nil
}

func listTarget(ids []string) callformat.Target {
	return callformat.Target{Type: "list", IDs: slicex.Union(ids)}
}

func wholeSeconds(d time.Duration) int64 { return min(max(int64(d/time.Second), 1), maxSeconds) }

// ask runs call on the listed minions and waits up to timeout, or MinionTimeout if less, for silent ones.
func ask[T any](ctx context.Context, h *handle, ids []string, call callformat.Call, timeout time.Duration, decodeOne decoder[T]) (Results[T], error) {
	if len(ids) == 0 {
		return Results[T]{}, nil
	}
	call.Client, call.Target = callformat.Local, listTarget(ids)
	call.Options = map[string]any{"timeout": wholeSeconds(min(timeout, h.master.config.MinionTimeout))}
	raw, err := h.call(ctx, call, "")
	if err != nil {
		return nil, err
	}
	returns, ok := decodeObject(raw)
	if !ok {
		return nil, badReply("%s did not return an answer for each minion", call.Function)
	}
	return collect(ids, returns, decodeOne), nil
}

// Ping asks minions to answer, with a short timeout.
func (r *Reader) Ping(ctx context.Context, ids []string) (Results[bool], error) {
	return askQuickly(ctx, r, ids, callformat.Call{Function: "test.ping"}, unlessError(func(raw json.RawMessage) (bool, *Failure) {
		if answered, _ := decode[bool](raw); answered {
			return true, nil
		}
		return false, wrongShape("test.ping did not return true")
	}))
}

// Present lists the minions connected to the master, without contacting them.
// It is a hint: it includes a frozen minion and omits one behind NAT.
func (r *Reader) Present(ctx context.Context) ([]string, error) {
	const function = "manage.present"
	raw, err := r.handle.call(ctx, callformat.Call{Client: callformat.Runner, Function: function}, "")
	if err != nil {
		return nil, err
	}
	return masterValue[[]string](function, raw)
}

// CachedGrains reads grains from the master's cache, which covers dead
// minions too. An id with nothing cached is left out.
func (r *Reader) CachedGrains(ctx context.Context, ids []string) (map[string]json.RawMessage, error) {
	grains := map[string]json.RawMessage{}
	if len(ids) == 0 {
		return grains, nil
	}
	const function = "cache.grains"
	reply, err := r.handle.call(ctx, callformat.Call{Client: callformat.Runner, Function: function,
		Kwargs: map[string]any{"tgt": listTarget(ids).IDs, "tgt_type": "list"}}, "")
	if err != nil {
		return nil, err
	}
	cached, err := masterObject(function, reply)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if raw, failed := decodeGrains(cached[id]); failed == nil {
			grains[id] = raw
		}
	}
	return grains, nil
}

// Grains asks minions for all their grains.
func (r *Reader) Grains(ctx context.Context, ids []string) (Results[json.RawMessage], error) {
	return ask(ctx, r.handle, ids, callformat.Call{Function: "grains.items"}, r.handle.master.config.MinionTimeout, unlessError(decodeGrains))
}

func decodeGrains(raw json.RawMessage) (json.RawMessage, *Failure) {
	if !hasFields(raw) {
		return nil, wrongShape("it holds no grains")
	}
	return raw, nil
}

func decodeVersions(raw json.RawMessage) (map[string]string, *Failure) {
	versions, ok := decode[map[string]string](raw)
	if !ok {
		return nil, wrongShape("it does not map packages to versions")
	}
	return versions, nil
}

// RunningJob is a job that a minion is working on. Args may hold pillar data.
type RunningJob struct {
	JID string
	// Function holds the names of a compound job joined by commas.
	Function string
	Args     []any
}

// IsStateRun reports whether the job runs states, a dry run included, or
// changes packages directly. Either would contend with a patch run.
func (j RunningJob) IsStateRun() bool {
	packageWrites := []string{"install", "upgrade", "update", "remove", "purge", "autoremove", "refresh_db", "group_install"}
	return slices.ContainsFunc(strings.Split(j.Function, ","), func(function string) bool {
		module, name, _ := strings.Cut(function, ".")
		return module == "state" || (module == "pkg" && slices.Contains(packageWrites, name))
	})
}

// Running asks minions what they are working on.
func (r *Reader) Running(ctx context.Context, ids []string) (Results[[]RunningJob], error) {
	return askQuickly(ctx, r, ids, callformat.Call{Function: "saltutil.running"}, unlessError(decodeRunning))
}

func decodeRunning(raw json.RawMessage) ([]RunningJob, *Failure) {
	entries, ok := decode[[]object](raw)
	if !ok {
		return nil, wrongShape("it is not a list of jobs")
	}
	jobs := make([]RunningJob, len(entries))
	for i, entry := range entries {
		args, _ := decodeValue(entry["arg"]).([]any)
		jobs[i] = RunningJob{JID: entry.text("jid"), Function: functionName(entry["fun"]), Args: args}
		if jobs[i].Function == "" {
			return nil, wrongShape("a running job has no function")
		}
	}
	return jobs, nil
}

// FindJob asks minions whether they are still running jid. Follower.Probe
// also looks the job up afterwards, as it may just have finished.
func (r *Reader) FindJob(ctx context.Context, ids []string, jid string) (Results[bool], error) {
	call := callformat.Call{Function: "saltutil.find_job", Args: []any{jid}}
	return askQuickly(ctx, r, ids, call, unlessError(func(raw json.RawMessage) (bool, *Failure) {
		job, ok := decodeObject(raw)
		if !ok {
			return false, wrongShape("it is not a job")
		}
		return len(job) > 0, nil
	}))
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
