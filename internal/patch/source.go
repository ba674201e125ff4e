package patch

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/salt"
)

// sourceOf says whether fixes reach a minion. A site's own function tells nothing of that, so its grains name the release.
func sourceOf(status salt.PatchStatus, os, osRelease string) clean.Source {
	release := status.Release
	source := clean.Source{Release: field(strings.TrimSpace(cmp.Or(os, release.ID) + " " + cmp.Or(release.Version, osRelease))),
		SupportEnd: clean.SupportEnd(cmp.Or(release.ID, os), cmp.Or(release.Version, osRelease), release.SupportEnd)}
	if source.SupportEnd.IsZero() {
		source.SupportEnd = clean.SupportEnd(release.BaseID, release.BaseVersion, "")
	}
	// SUPPORT_END can name a day after which JSON has no time.
	if status.FixSource.Extended || source.SupportEnd.Year() > 9999 {
		source.SupportEnd = time.Time{}
	}
	if pin := status.KernelPin; pin.Unused != "" {
		source.PinnedKernel, source.UnusedKernel = field(pin.Pinned), field(pin.Unused)
	}
	switch state := status.FixSource.State; {
	case status.Can().OwnModule(), state == "ok":
	case status.Can().Lacks(ability.ShowEvidence):
		source.Fault = clean.OldFormula
	default:
		faults := map[string]clean.Reason{"disabled": clean.SourceDisabled, "empty": clean.SourceEmpty, "release_locked": clean.ReleaseLocked}
		source.Fault, source.Wanted = cmp.Or(faults[state], clean.SourceMissing), field(status.FixSource.Subject)
	}
	return source
}

// failingOf returns the id of a repository that fails, the vendor's before another's.
func failingOf(repositories []salt.Repository) (id string) {
	for _, r := range repositories {
		if r.Problem != "" && (id == "" || r.Vendor) {
			id = r.ID
		}
	}
	return id
}

// Sources returns, by Ref, whether fixes reached minions at their last good scans.
func (s *Service) Sources(ctx context.Context, refs []int64) (map[int64]clean.Source, error) {
	rows, err := store.New(s.DB).Sources(ctx, refs)
	if err != nil {
		return nil, fmt.Errorf("read where minions get their fixes: %w", err)
	}
	sources := make(map[int64]clean.Source, len(rows))
	for _, row := range rows {
		sources[row.MinionRef] = row.Source
	}
	return sources, nil
}
