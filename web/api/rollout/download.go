package rolloutapi

import (
	"time"

	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/web/api"
)

// RolloutDownload is what became of downloading a minion's packages ahead.
type RolloutDownload struct {
	State    string         `json:"state" enum:"downloading,downloaded,failed,deleted,left" doc:"After failed, the minion downloads in its turn. left could not be deleted, and goes once it is stale."`
	Packages int            `json:"packages"`
	Bytes    int64          `json:"bytes"`
	At       time.Time      `json:"at" doc:"When it came to that state."`
	Missing  []string       `json:"missing" doc:"The planned packages that were gone by then, or that go only with one that was."`
	Reason   *RolloutReason `json:"reason,omitempty" doc:"Why it failed, or is left."`
	RetryAt  *time.Time     `json:"retry_at,omitempty" doc:"When a failed download is tried again, if the minion still waits."`
}

func downloadOf(host rollout.Host) *RolloutDownload {
	d := host.Download
	if d.State == "" {
		return nil
	}
	download := &RolloutDownload{State: string(d.State), Packages: d.Packages, Bytes: d.Bytes, At: d.At.UTC(), Missing: api.OrEmpty(d.Missing)}
	if d.Why.Code != "" {
		download.Reason = new(reasonOf(d.Why))
	}
	if !d.RetryAt.IsZero() && host.Status == rollout.HostWaiting {
		download.RetryAt = api.UTC(&d.RetryAt)
	}
	return download
}
