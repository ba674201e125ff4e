package demo

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/version"
)

const (
	// pastAlertCVE is from a range that no real one is in.
	pastAlertCVE = "CVE-2099-9001"
	opensslName  = "openssl"
	poolSize     = 60
)

// release is an update that a system's repository published. Since is when.
type release struct {
	compliance.Update
	upgradeID, ratingID  int32
	installed, candidate string
	scheme               version.Scheme
	cves                 []string
}

func isOpenSSL(update compliance.Update) bool {
	return strings.HasPrefix(update.Source, opensslName) || update.Package == opensslName
}

// releasesOf returns, oldest first, what was published for a system. The first call for it invents and stores them.
func (w *writer) releasesOf(ctx context.Context, system string) ([]release, error) {
	if known, ok := w.releases[system]; ok {
		return known, nil
	}
	releases, err := w.routineReleases(ctx, system)
	if err != nil {
		return nil, err
	}
	urgent, err := w.urgentReleases(ctx, system)
	if err != nil {
		return nil, err
	}
	releases = append(releases, urgent...)
	slices.SortStableFunc(releases, func(a, b release) int { return a.Since.Compare(b.Since) })
	for i := range releases {
		r := &releases[i]
		if r.upgradeID != 0 {
			continue
		}
		if err := w.tx.QueryRow(ctx, `
			INSERT INTO upgrades (digest, name, source, installed, candidate, scheme, sort_key, origin)
			VALUES ($1, $2, $3, $4, $5, $6, $7, '') RETURNING id`, fmt.Sprintf("simulated %s %d", system, i),
			r.Package, r.Source, r.installed, r.candidate, r.scheme, r.scheme.Key(r.candidate)).Scan(&r.upgradeID); err != nil {
			return nil, fmt.Errorf("store an update: %w", err)
		}
		ids, err := advisory.Store(ctx, w.tx, []advisory.Rated{{Upgrade: r.upgradeID, Rating: advisory.Rating{Severity: r.Severity, CVEs: r.cves}}})
		if err != nil {
			return nil, err
		}
		r.ratingID = ids[0]
	}
	w.releases[system] = releases
	return releases, nil
}

// routineReleases updates packages that a minion of the system has, step by step up to the installed versions.
func (w *writer) routineReleases(ctx context.Context, system string) ([]release, error) {
	rows, _ := w.tx.Query(ctx, `
		SELECT v.name, v.source, v.version, v.scheme FROM package_versions v
		WHERE v.id = ANY((SELECT i.versions FROM minions m JOIN inventories i ON i.minion_ref = m.ref WHERE `+systemOf+` = $1 ORDER BY m.id LIMIT 1)::integer[])
		  AND v.source NOT LIKE 'openssl%' AND v.name <> 'openssl'
		ORDER BY EXISTS (SELECT FROM upgrades g WHERE g.name = v.name AND g.digest NOT LIKE 'simulated %'), md5(v.name) LIMIT $2`, system, poolSize)
	pool, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (r release, err error) {
		err = row.Scan(&r.Package, &r.Source, &r.installed, &r.scheme)
		return r, err
	})
	if err != nil {
		return nil, fmt.Errorf("read the packages of %s: %w", system, err)
	}
	var releases []release
	for _, saturday := range slices.Backward(w.cycles) {
		for i := range min(w.FixesPerMonth, len(pool)) {
			next := &pool[len(releases)%len(pool)]
			r, roll := *next, luck(next.Package+saturday.String())
			base, _, _ := strings.Cut(r.installed, "~")
			r.candidate, r.installed = r.installed, base+saturday.Add(-cycleLength).Format("~20060102")
			r.State, r.Security, r.Since = patch.Installable, "no", saturday.Add(-4*day-time.Duration(roll%(22*24))*time.Hour)
			if i%3 == 0 {
				r.Security, r.Since = "yes", saturday.Add(-4*day-time.Duration(roll%(5*24))*time.Hour)
			}
			// Only rpm's repositories say how severe an update is.
			if r.Security == "yes" && r.scheme == version.RPM {
				r.Severity = []string{"low", "moderate", "important"}[roll%3]
			}
			next.installed, releases = r.installed, append(releases, r)
		}
	}
	return releases, nil
}

// urgentReleases are the OpenSSL update that minions of the system wait for now, and one before it.
func (w *writer) urgentReleases(ctx context.Context, system string) ([]release, error) {
	rows, _ := w.tx.Query(ctx, `
		SELECT DISTINCT ON (u.package) u.package, g.source, coalesce(r.severity, ''), g.id, coalesce(r.id, 0), g.installed, g.candidate, g.scheme
		FROM upgrades g JOIN pending_updates u ON u.upgrade_id = g.id AND u.until_at IS NULL JOIN minions m ON m.ref = u.minion_ref
		LEFT JOIN ratings r ON r.id = u.rating_id
		WHERE (g.source LIKE 'openssl%' OR g.name = 'openssl') AND g.installed <> '' AND `+systemOf+` = $1 ORDER BY u.package, g.installed DESC LIMIT 2`, system)
	releases, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (r release, err error) {
		r.State, r.Security, r.Since = patch.Installable, "yes", w.currentAlert
		err = row.Scan(&r.Package, &r.Source, &r.Severity, &r.upgradeID, &r.ratingID, &r.installed, &r.candidate, &r.scheme)
		return r, err
	})
	if err != nil {
		return nil, fmt.Errorf("read the OpenSSL updates of %s: %w", system, err)
	}
	for _, r := range releases {
		r.upgradeID, r.Since, r.cves = 0, w.pastAlert, []string{pastAlertCVE}
		if r.candidate, r.installed = r.installed, r.installed+w.pastAlert.Format("~20060102"); r.scheme == version.RPM {
			r.Severity = "critical"
		}
		releases = append(releases, r)
	}
	return releases, nil
}
