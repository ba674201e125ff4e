package rollout

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	// DefaultDownloads is how many minions download at once, over all rollouts.
	DefaultDownloads = 10
	// NoDownloads is the Timing.Downloads that turns them off.
	NoDownloads   = -1
	downloadTries = 6
)

// DownloadState is how far a minion's packages are downloaded.
type DownloadState string

// The states of a download.
const (
	Downloading DownloadState = "downloading"
	Downloaded  DownloadState = "downloaded"
	// DownloadFailed leaves the minion to download in its turn.
	DownloadFailed  DownloadState = "failed"
	DownloadDeleted DownloadState = "deleted"
	// DownloadLeft could not be deleted after the minion's end. The minion deletes it once it is stale.
	DownloadLeft DownloadState = "left"
)

// Download is what became of downloading a minion's packages ahead. The zero value is not tried.
type Download struct {
	State DownloadState `json:"state"`
	salt.Downloaded
	// At is when it came to its state.
	At time.Time `json:"at"`
	// Missing are the planned packages that were gone by then, or that need one that was.
	Missing []string `json:"missing,omitempty"`
	// Why it failed, or is left.
	Why Reason `json:"why,omitzero"`
	// RetryAt is when one that failed is tried again. It is zero if it is not.
	RetryAt time.Time `json:"retry_at,omitzero"`
	Tries   int       `json:"tries,omitempty"`
	// OnMinion means that the minion may have files.
	OnMinion bool `json:"on_minion,omitempty"`
	// OwnJID keeps the minion's last job while the files are being deleted.
	OwnJID string `json:"own_jid,omitempty"`
}

// Explanation says Why in words.
func (d Download) Explanation() string {
	if d.Why.Code == "" {
		return ""
	}
	return strings.TrimSpace(Host{Reasons: []Reason{d.Why}}.Explanation())
}

// CanDownload reports whether the minion's formula downloads ahead.
func (h Host) CanDownload() bool { return h.Can.Has(ability.Download) }

func (h Host) isDownloading() bool { return h.Stage == StageDownload }

func (r record) storeName() string { return "rollout-" + strconv.FormatInt(r.ID, 10) }

// sourcing is the same whether or not a download worked, so that minions with one plan share a job.
func (r record) sourcing(host Host) salt.Sourcing {
	sourcing := salt.Sourcing{Without: r.scope.WithoutRepositories}
	if host.CanDownload() && r.kind.place(StageDownload) >= 0 {
		sourcing.Downloads, sourcing.Partial = r.storeName(), true
	}
	return sourcing
}

// downloadAhead has waiting minions download, the earliest waves first, as far as the pace allows. The transaction must admit.
func (t *transaction) downloadAhead(ctx context.Context) error {
	limit := t.timing.Downloads
	// While the change reference is checked, those that are about to start must not be taken for waiting.
	if limit <= 0 || t.rollout.wait.Code == WaitReference || t.rollout.kind.place(StageDownload) < 0 {
		return nil
	}
	due, err := t.queries.ToDownload(ctx, store.ToDownloadParams{RolloutID: t.rollout.ID, Now: t.Now(), FirstContract: int32(ability.Download),
		Outdated: string(PlanOutdated), Most: int32(limit)}) //nolint:gosec // Its setting is bounded.
	if err != nil || len(due) == 0 {
		return err
	}
	busy, err := t.queries.CountDownloads(ctx)
	if err != nil {
		return fmt.Errorf("count the downloads: %w", err)
	}
	// Each job costs the master several calls, so the limit is refilled half at a time.
	free := min(limit-int(busy), len(due))
	if free < min((limit+1)/2, len(due)) {
		return nil
	}
	if err := t.read(ctx, hostQuery{refs: due[:free]}); err != nil {
		return err
	}
	return t.save(ctx, slicex.Map(due[:free], func(ref int64) Host {
		host := t.hosts[t.byRef[ref]]
		host.Stage = StageDownload
		host.Download = Download{State: Downloading, Tries: host.Download.Tries + 1, OnMinion: host.Download.OnMinion}
		return host
	})...)
}

// trackDownload stamps a download that has changed its state, and has a minion that has ended delete its files.
func (t *transaction) trackDownload(before, host Host) Host {
	ended := host.Stage == "" && host.Status != HostWaiting && !host.holdsSlot()
	switch download := &host.Download; {
	case ended && download.OnMinion && download.State != DownloadLeft:
		host.Stage, download.OwnJID = StageDiscard, host.JID
	case ended && download.State == Downloading:
		*download = Download{}
	case download.State == DownloadFailed && before.Download.State == Downloading && download.Tries < downloadTries && download.Why.Code != DownloadDenied:
		download.RetryAt = t.Now().Add(longestProbeDelay * t.timing.Probe << (2 * (download.Tries - 1)))
	}
	if host.Download.State != before.Download.State && host.Download.State != "" {
		host.Download.At = t.Now()
	}
	return host
}
