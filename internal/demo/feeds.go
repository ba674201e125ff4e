package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/advisory/osvtest"
	"github.com/saltern/saltern/internal/saltsim"
)

// blindSpotEvery is how rare a frozen mirror is.
const blindSpotEvery = 70

func feedsIn(dir string) advisory.Options {
	return advisory.Options{OSVURL: filepath.Join(dir, "advisories"), KEVURL: filepath.Join(dir, "advisories", "exploited.json")}
}

// WriteFeeds invents the advisories of the Estate made at now, below dir. The options name no public address.
func WriteFeeds(dir string, now time.Time) (advisory.Options, error) {
	feeds := feedsIn(dir)
	records, exploited := saltsim.Advisories(now)
	if err := errors.Join(osvtest.Write(feeds.OSVURL, records...), osvtest.WriteKEV(feeds.KEVURL, exploited)); err != nil {
		return feeds, fmt.Errorf("write the demo's advisories: %w", err)
	}
	return feeds, nil
}

// KeepFeedsFresh touches the files of WriteFeeds each day until ctx ends, as a mirror that stays the same grows old.
func KeepFeedsFresh(ctx context.Context, logger *slog.Logger, dir string) {
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-time.After(day):
			feeds := feedsIn(dir)
			archives, err := filepath.Glob(filepath.Join(feeds.OSVURL, "*", "all.zip"))
			for _, path := range append(archives, feeds.KEVURL) {
				err = errors.Join(err, os.Chtimes(path, now, now))
			}
			if err != nil {
				logger.Error("could not keep the demo's advisories fresh", "error", err)
			}
		}
	}
}

// addBlindSpots puts a few minions on a frozen mirror, which only the advisories show up, and one on a system that no feed covers.
// The first ten stay as they are.
func addBlindSpots(minions []saltsim.Minion) {
	nextFrozen, uncovered := 0, false
	for i := 10; i < len(minions); i++ {
		m := &minions[i]
		if !isOrdinary(*m) {
			continue
		}
		waits := slices.ContainsFunc(m.Packages, func(p saltsim.Package) bool { return p.Security })
		switch {
		case !uncovered && m.Manager == "dnf":
			uncovered = true
			m.Grains["os"], m.Grains["osfullname"], m.Grains["osfinger"] = "OEL", "Oracle Linux Server", "Oracle Linux Server-9"
		case i >= nextFrozen && waits && m.Manager == "apt":
			nextFrozen, m.Packages = i+blindSpotEvery, slices.Clone(m.Packages)
			for i := range m.Packages {
				m.Packages[i].Candidate = m.Packages[i].Installed
			}
		}
	}
}
