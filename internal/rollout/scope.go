package rollout

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/vulnerability"
)

const maxScopeNames, maxRepositories, maxRepositoryID = 1000, 50, 300

var (
	packageName  = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.+:~^-]{0,199}$`)
	advisoryName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.+:-]{0,199}$`)
)

// Scope says what a rollout is for. The zero Scope is all that an upgrade can install without removing a package.
type Scope struct {
	SecurityOnly bool `json:"security_only,omitempty"`
	// Packages are binary or source names.
	Packages []string `json:"packages,omitempty"`
	// CVEs and Advisories, or else MinSeverity, ask for whatever packages fix them on each minion.
	CVEs        []string `json:"cves,omitempty" doc:"Only the packages that fix these, or any of the advisories."`
	Advisories  []string `json:"advisories,omitempty" doc:"Ids such as DSA-5764-1 or ALSA-2024:4312."`
	MinSeverity string   `json:"min_severity,omitempty" doc:"Only the packages that fix something of at least this severity: low, moderate, important or critical."`
	MinAgeDays  int      `json:"min_age_days,omitempty" doc:"Leaves out versions that no scan had shown this many days before."`
	// Full lets the upgrade remove packages.
	Full bool `json:"full_upgrade,omitempty"`
	// RebootOnly installs nothing.
	RebootOnly          bool     `json:"reboot_only,omitempty"`
	RestartOnly         bool     `json:"restart_only,omitempty" doc:"Installs nothing, and restarts the services that run old code."`
	Repair              bool     `json:"repair,omitempty" doc:"Finishes what an interrupted package transaction left."`
	RemoveKernels       bool     `json:"remove_kernels,omitempty" doc:"Removes old kernels, but never the running or the newest one."`
	Hold                *Hold    `json:"hold,omitempty" doc:"Holds packages at their installed versions."`
	Release             []string `json:"release,omitempty" doc:"Lifts the holds on these packages."`
	GoBack              *GoBack  `json:"go_back,omitempty" readOnly:"true" doc:"Present if it installs the versions that another rollout replaced."`
	WithoutRepositories []string `json:"without_repositories,omitempty" doc:"The ids of third parties' repositories that need not answer. A minion that can reach one still uses it."`
	// Promotion is set only by Promote. The fields above then say what the minions need, and it says what they may get.
	Promotion *Promotion `json:"promotion,omitempty" readOnly:"true" doc:"Present if it installs only what succeeded in another rollout."`
}

// Kind returns the kind of rollout that the scope asks for.
func (s Scope) Kind() *Kind { return kindThat(s.asksFor) }

func (s Scope) asksFor(kind *Kind) bool { return kind.asked != nil && kind.asked(s) }

func (s Scope) choosesUpdates() bool {
	return s.SecurityOnly || s.Packages != nil || s.ByVulnerability() || s.Full || s.MinAgeDays != 0
}

// ByID reports whether the scope names CVEs or advisories.
func (s Scope) ByID() bool { return s.CVEs != nil || s.Advisories != nil }

// ByVulnerability reports whether the scope's packages are found for each minion, from what it is exposed to.
func (s Scope) ByVulnerability() bool { return s.ByID() || s.MinSeverity != "" }

// IDs returns its CVEs and advisories.
func (s Scope) IDs() []string { return slices.Concat(s.CVEs, s.Advisories) }

// Tidied returns the scope as it is stored. Its ids may have been pasted several to an entry, in any case, and into either list.
func (s Scope) Tidied() Scope {
	if s.Hold != nil {
		s.Hold = new(s.Hold.tidied())
	}
	if s.MinSeverity = strings.ToLower(s.MinSeverity); !s.ByID() {
		return s
	}
	ids := strings.FieldsFunc(strings.Join(s.IDs(), " "), func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
	if s.CVEs, s.Advisories = nil, nil; len(ids) == 0 {
		s.CVEs = []string{}
	}
	for _, id := range ids {
		if vulnerability.IsCVE(id) {
			s.CVEs = append(s.CVEs, vulnerability.Spell(id))
		} else {
			s.Advisories = append(s.Advisories, vulnerability.Spell(id))
		}
	}
	slices.Sort(s.CVEs)
	slices.Sort(s.Advisories)
	s.CVEs, s.Advisories = slices.Compact(s.CVEs), slices.Compact(s.Advisories)
	return s
}

// Check refuses a scope that is malformed or contradicts itself.
func (s Scope) Check() error {
	switch kind := s.Kind(); {
	case s.Promotion != nil:
		return badScope("A scope cannot be given a promotion. Promote the finished rollout instead.")
	case s.GoBack != nil:
		return badScope("A scope cannot be told to go back. Go back from the rollout instead.")
	case slicex.Count(Kinds(), s.asksFor) > 1:
		return badScope("A rollout is of one kind only.")
	case !kind.Installs() && s.choosesUpdates():
		return badScope("A %s rollout installs no packages.", kind.Name)
	case s.WithoutRepositories != nil && !kind.usesRepositories():
		return badScope("A %s rollout needs no repository, so it cannot go without one.", kind.Name)
	case len(s.WithoutRepositories) > maxRepositories || slices.ContainsFunc(s.WithoutRepositories, isNoRepository):
		return badScope("Name at most %d repositories to go without, each by the id that the Repositories page shows.", maxRepositories)
	case kind.check != nil:
		return kind.check(s)
	case s.ByVulnerability() && (s.SecurityOnly || s.Packages != nil || s.ByID() && s.MinSeverity != ""):
		return badScope("CVEs and advisories, or a least severity, choose the packages by themselves. Combine them with no other scope.")
	case s.MinAgeDays < 0 || s.MinAgeDays > MaxAgeDays:
		return badScope("Hold updates back for 0 to %d days.", MaxAgeDays)
	case s.MinSeverity != "" && advisory.Rank(s.MinSeverity) == 0:
		return badScope("%.40q is not a severity. Choose one of %s.", s.MinSeverity, strings.Join(advisory.Severities(), ", "))
	case s.ByID():
		return checkNames(s.IDs(), advisoryName, "CVE or advisory", "CVEs and advisories", "the id of a CVE or an advisory")
	case s.Packages != nil:
		return checkPackages(s.Packages)
	}
	return nil
}

// CheckStored is Check for a scope that later rollouts will be planned from.
func (s Scope) CheckStored() error {
	if kind := s.Kind(); !kind.Offered {
		return badScope("A %s is planned once, and cannot be stored for later rollouts.", strings.ToLower(kind.Title))
	}
	return s.Check()
}

func isNoRepository(id string) bool { return id == "" || !prose.IsOneLine(id, maxRepositoryID) }

func checkPackages(names []string) error {
	return checkNames(names, packageName, "package", "packages", "a package name")
}

func checkNames(names []string, form *regexp.Regexp, one, several, wellFormed string) error {
	switch i := slices.IndexFunc(names, func(name string) bool { return !form.MatchString(name) }); {
	case len(names) == 0:
		// Reading an empty list as "everything" would widen what was asked for.
		return badScope("Name at least one %s.", one)
	case len(names) > maxScopeNames:
		return badScope("A rollout can name at most %d %s.", maxScopeNames, several)
	case i >= 0:
		return badScope("%.200q is not %s.", names[i], wellFormed)
	}
	return nil
}

func badScope(format string, args ...any) error {
	return fault.New(fault.Invalid, "bad_scope", format, args...)
}

// namesPackage reports whether Packages, if there are any, has one of a package's names.
func (s Scope) namesPackage(names ...string) bool {
	return s.Packages == nil || slices.ContainsFunc(names, func(name string) bool { return slices.Contains(s.Packages, name) })
}

// mode is what the patch state is told to do.
func (r record) mode() string {
	if r.scope.Full {
		return salt.ModeFull
	}
	return r.kind.mode
}
