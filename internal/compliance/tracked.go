package compliance

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/postgres"
)

// vagueness is how much a minion's waiting updates leave unsaid about what they fix.
type vagueness int16

const (
	// hidesCVEs is a minion with an update that may be a security one and names no CVE, as all of apt's do.
	hidesCVEs vagueness = iota + 1
	// hidesAdvisories is one whose package manager knows advisories, and yet could not tell for an update.
	hidesAdvisories
	// hidesPackages is one whose scan cannot be gone by.
	hidesPackages
)

var (
	// aptNamesNone matches the ids that can be about a minion which uses apt.
	aptNamesNone = regexp.MustCompile(`(?i)^(CVE|DSA|DLA|USN)-\d`)
	advisoryID   = regexp.MustCompile(`(?i)^[a-z][a-z0-9-]*-\d{4}[-:]\w`)
)

// tracked is what a burn-down follows: packages, source packages, advisories or CVEs.
type tracked struct {
	// upgrades are about it, and related, by the name to offer, may be.
	upgrades []int32
	related  map[string][]int32
	// packages are those that it names, and those built from them.
	packages []string
	// hiddenBy is the least vagueness with which a minion may be waiting for it unseen.
	hiddenBy vagueness
	// vulnerability is set if it is one that the feeds know, which they have since knownSince.
	vulnerability string
	knownSince    time.Time
}

// namesAbout splits a list of packages, advisories or CVEs at commas and spaces. It leaves out architectures.
func namesAbout(about string) ([]string, error) {
	names := strings.FieldsFunc(postgres.Text(about), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(names) == 0 || len(strings.TrimSpace(about)) > MaxSearchLength {
		return nil, fault.New(fault.Invalid, fleet.BadSearch, "Name a package, an advisory or a CVE in at most %d characters.", MaxSearchLength)
	}
	for i, name := range names {
		if !advisoryID.MatchString(name) {
			names[i] = patch.PackageName(name)
		}
	}
	return names, nil
}

// upgradesAbout returns the upgrades of some packages or source packages, or that mention some advisories or CVEs.
func (s *Service) upgradesAbout(ctx context.Context, about string) ([]int32, error) {
	names, err := namesAbout(about)
	if err != nil {
		return nil, err
	}
	rows, _ := s.DB.Query(ctx, "SELECT id FROM upgrades WHERE name = ANY($1) OR source = ANY($1) UNION "+advisory.Fixing("$2")+" ORDER BY 1",
		names, strings.Fields(strings.ReplaceAll(postgres.Text(about), ",", " ")))
	ids, err := pgx.CollectRows(rows, pgx.RowTo[int32])
	if err != nil {
		return nil, fmt.Errorf("find the updates: %w", err)
	}
	return ids, nil
}

func (s *Service) trackedAbout(ctx context.Context, about string) (t tracked, err error) {
	if t.upgrades, err = s.upgradesAbout(ctx, about); err != nil {
		return t, err
	}
	names, _ := namesAbout(about) // upgradesAbout has checked it
	if len(names) == 1 && strings.ContainsAny(names[0], "0123456789") {
		if t.knownSince, err = s.vulnerabilities.KnownSince(ctx, names[0]); err != nil || !t.knownSince.IsZero() {
			t.vulnerability = names[0]
			return t, err
		}
	}
	t.hiddenBy, t.related = hidesPackages, map[string][]int32{}
	if slices.ContainsFunc(names, aptNamesNone.MatchString) {
		t.hiddenBy = hidesCVEs
	} else if slices.ContainsFunc(names, advisoryID.MatchString) {
		t.hiddenBy = hidesAdvisories
	}
	if err := s.DB.QueryRow(ctx, `SELECT $1::text[] || ARRAY(SELECT name FROM package_versions WHERE source = ANY($1)
		UNION SELECT name FROM upgrades WHERE source = ANY($1))`, names).Scan(&t.packages); err != nil {
		return t, fmt.Errorf("find the packages of a source: %w", err)
	}
	relatives, err := s.patch.Relatives(ctx, names)
	for _, relative := range relatives {
		if _, counted := slices.BinarySearch(t.upgrades, relative.Upgrade); !counted {
			name := cmp.Or(relative.Source, relative.Name)
			t.related[name] = append(t.related[name], relative.Upgrade)
		}
	}
	return t, err
}

// withRelated returns the upgrades that are, or may be, about it.
func (t tracked) withRelated() []int32 {
	all := slices.Clone(t.upgrades)
	for _, ids := range t.related {
		all = append(all, ids...)
	}
	return all
}
