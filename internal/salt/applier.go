package salt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"
)

// The modes of the patch state. An empty mode means ModeUpgrade.
const (
	ModeUpgrade = "upgrade"
	ModeFull    = "full"
	// ModeBack is the only one that downgrades, and ModeKernels only removes old kernels. They take ability.Remedy.
	ModeBack    = "back"
	ModeKernels = "kernels"
)

const (
	// pillarKey holds the formula's settings in the pillar, and its report in a state's return.
	pillarKey = "saltern"
	// clearanceLife bounds how stale the evidence that minions are idle can become.
	clearanceLife = 5 * time.Minute
)

// Applier runs Config.PatchState, as a dry run or for real, and the downloads, hooks, reboots and remedies around it.
type Applier struct{ handle *handle }

// Scope narrows a run that has no plan.
type Scope struct {
	SecurityOnly bool `json:"security_only"`
	// Packages are binary or source names. Empty means all.
	Packages []string `json:"packages"`
	// Exclude holds globs.
	Exclude []string `json:"exclude"`
	// AlsoSecurity are binary names whose updates count as security ones. It takes ability.TakeRatings.
	AlsoSecurity []string `json:"also_security"`
	// Tested, unless nil, is all that may be installed, and is installed wherever an older version is.
	// The fields above but Exclude then only say which updates count as left.
	Tested []Tested `json:"tested"`
}

// Tested is a version that succeeded elsewhere. An empty one is the package's removal.
type Tested struct {
	Package string `json:"package"`
	Version string `json:"version"`
}

// IsZero reports whether the scope narrows nothing.
func (s Scope) IsZero() bool {
	return !s.SecurityOnly && len(s.Packages) == 0 && len(s.Exclude) == 0 && s.Tested == nil
}

// DryRunOptions are understood only by the shipped formula. For the zero value no pillar is sent.
type DryRunOptions struct {
	Mode  string
	Scope Scope
	// Plan, unless nil, is checked in place of looking for updates.
	Plan []Change
	Sourcing
}

// IsZero reports whether a site's own state would do as the options ask.
func (o DryRunOptions) IsZero() bool {
	return o.Mode == "" && o.Scope.IsZero() && o.Plan == nil && len(o.Without) == 0
}

// DryRun starts a job that reports what an apply would change. It takes the
// package lock, so it is a write. Check Job.IsDryRun before trusting its results.
func (a *Applier) DryRun(ctx context.Context, jid string, ids []string, options DryRunOptions) (Submitted, error) {
	settings, err := formulaSettings(options.Mode, options.Plan)
	if err = cmp.Or(checkExactIDs(ids), err); err != nil {
		return Submitted{}, refused("No dry run was sent: %v.", err)
	}
	options.addTo(settings)
	if scope := options.Scope; !scope.IsZero() {
		narrowed := map[string]any{"security_only": scope.SecurityOnly, "packages": scope.Packages, "exclude": scope.Exclude}
		// An older formula refuses the key itself.
		if len(scope.AlsoSecurity) > 0 {
			narrowed["also_security"] = scope.AlsoSecurity
		}
		if scope.Tested != nil {
			entries := make([]any, len(scope.Tested))
			for i, tested := range scope.Tested {
				entries[i] = map[string]any{"package": tested.Package, "version": tested.Version}
			}
			narrowed["tested"] = entries
		}
		settings["scope"] = narrowed
	}
	config := a.handle.master.config
	return a.handle.submit(ctx, jid, config.stateCall(ids, config.PatchState, true, settings))
}

func formulaSettings(mode string, plan []Change) (map[string]any, error) {
	settings := map[string]any{}
	switch mode {
	case "":
	case ModeUpgrade, ModeFull, ModeBack, ModeKernels:
		settings["mode"] = mode
	default:
		return nil, fmt.Errorf("there is no mode %q", mode)
	}
	if plan != nil {
		entries := make([]any, len(plan))
		for i, change := range plan {
			if change.Package == "" {
				return nil, errors.New("the plan has an entry without a package")
			}
			entries[i] = map[string]any{"package": change.Package, "old": change.Old, "new": change.New}
		}
		settings["plan"] = entries
	}
	return settings, nil
}

// Clearance is proof that the guards passed one exact request. It works once,
// on the master that issued it, and for five minutes at most.
type Clearance struct {
	master  *Master
	body    []byte
	expires time.Time
	used    *atomic.Bool
}

func (c *Clearance) expired() bool { return c.master.config.Now().After(c.expires) }

// Clear applies the guards and fixes the bytes that Apply will send, so a later
// change to req has no effect. It does no I/O. The error is a GuardError.
func (a *Applier) Clear(req ApplyRequest) (*Clearance, error) {
	config := a.handle.master.config
	now := config.Now()
	refusals := CheckGuards(req, now, config.DryRunValidity)
	body, err := encodeApply(req, config, now)
	if err != nil {
		refusals = append(refusals, cannotSend("apply", err))
	}
	if len(refusals) > 0 {
		return nil, refusals
	}
	deadlines := []time.Time{now.Add(clearanceLife)}
	for _, id := range req.Minions {
		deadlines = append(deadlines, req.DryRunPassed[id].Add(config.DryRunValidity))
	}
	return a.clearance(body, slices.MinFunc(deadlines, time.Time.Compare)), nil
}

func (a *Applier) clearance(body []byte, expires time.Time) *Clearance {
	return &Clearance{master: a.handle.master, body: body, expires: expires, used: new(atomic.Bool)}
}

func cannotSend(what string, cause error) Refusal {
	return Refusal{Guard: GuardRequest, Message: fmt.Sprintf("The %s cannot be sent: %v.", what, cause)}
}

var errBadJID = errors.New("its job id is not 20 digits")

func encodeApply(req ApplyRequest, config Config, now time.Time) ([]byte, error) {
	switch {
	case !isNewJID(req.JID):
		return nil, errBadJID
	case req.Plan == nil:
		return encodeCall(config.stateCall(req.Minions, config.PatchState, false, nil), req.JID)
	case len(req.Plan) == 0:
		return nil, errors.New("its plan is empty")
	}
	settings, err := formulaSettings(req.Mode, req.Plan)
	if err != nil {
		return nil, err
	}
	if req.addTo(settings); req.Keep {
		settings["keep"] = true
	}
	return req.encode(config, req.JID, req.Minions, config.PatchState, settings, now)
}

// Ticket is how a host knows to refuse a repeat, a late start or another boot.
type Ticket struct {
	// RunID must be new to each host: one id serves one apply, hook or reboot.
	RunID   string
	StartBy time.Time
	BootIDs map[string]string
}

// encode returns the body of a real run of one of the formula's states.
func (t Ticket) encode(config Config, jid string, ids []string, sls string, settings map[string]any, now time.Time) ([]byte, error) {
	switch {
	case !isNewJID(jid):
		return nil, errBadJID
	case t.RunID == "":
		return nil, errors.New("it has no run id")
	case !t.StartBy.After(now):
		return nil, errors.New("its start-by time is missing or past")
	}
	bootIDs := map[string]any{}
	for _, id := range ids {
		if t.BootIDs[id] == "" {
			return nil, fmt.Errorf("the boot id of %s is unknown", id)
		}
		bootIDs[id] = t.BootIDs[id]
	}
	pillar := map[string]any{"run_id": t.RunID, "start_by": t.StartBy.Unix(), "boot_ids": bootIDs}
	maps.Copy(pillar, settings)
	return encodeCall(config.stateCall(ids, sls, false, pillar), jid)
}

// Apply starts the real apply, hook or reboot and uses the clearance up, whatever the outcome.
// If MayHaveReached is true for the error, look the jid up and ask the hosts:
// never send the apply again.
func (a *Applier) Apply(ctx context.Context, clearance *Clearance) (Submitted, error) {
	if clearance == nil || clearance.master != a.handle.master {
		return Submitted{}, refused("A real apply needs a clearance from this master's guards.")
	}
	if clearance.used.Swap(true) {
		// The first use may be running, which is what a caller must assume.
		return Submitted{}, &Error{Kind: Refused, reached: true, Message: "This clearance has been used already, so the apply was not sent again."}
	}
	if clearance.expired() {
		return Submitted{}, refused("The clearance has expired, so the guards must be checked again.")
	}
	return a.handle.submitEncoded(withClearance(ctx, clearance), clearance.body)
}
