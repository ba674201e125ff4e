// Package ability says what a minion can do. That follows from the contract of the formula that it
// runs, which is 0 for a site's own status function and patch state.
package ability

import (
	"database/sql"
	"database/sql/driver"
)

// Contract is that of the formula that this program ships.
const Contract = 4

// Ability is something that a minion can do. Its value is the first contract that has it.
type Ability int

// The abilities.
const (
	// FollowPlans is to narrow a run to a scope, and to install a plan's versions or refuse.
	FollowPlans Ability = 1
	// KeepRecords is to refuse a repeat, a late run or another boot, and to report how each run ended.
	KeepRecords Ability = 1
	// RunSteps is to run hooks and to reboot.
	RunSteps Ability = 1
	// RefreshLists is to refresh its package lists, and to say how old they are.
	RefreshLists Ability = 1
	// ListPackages is to put its installed packages in its status, unless they are known.
	ListPackages Ability = 1
	// ShowEvidence is to say where its fixes come from and what a run leaves out, without which it cannot be shown clean.
	ShowEvidence Ability = 2
	// TakeRatings is to count as security updates those that it is told are.
	TakeRatings Ability = 2
	// CopyItself is to deliver its own modules, without Salt's sync.
	CopyItself Ability = 2
	// Download is to fetch a plan's packages ahead, and to install the rest of a plan of which a version is gone.
	Download Ability = 3
	// Remedy is to restart services, repair, hold and release, go back, remove old kernels, do without a repository, and show a run's log.
	Remedy Ability = 4
	// SendDigests is to answer with a digest when its status is one that is known, and to take hashes in short.
	SendDigests Ability = 4
)

// Set is one minion's abilities. The zero Set is not known: it neither has nor lacks any.
type Set struct {
	known    bool
	contract uint8
}

// Of returns the abilities that come with a contract.
func Of(contract int) Set { return Set{true, uint8(min(max(contract, 0), 255))} }

// Has reports whether the minion is known to have an ability.
func (s Set) Has(ability Ability) bool { return int(s.contract) >= int(ability) }

// Lacks reports whether the minion is known not to have an ability.
func (s Set) Lacks(ability Ability) bool { return s.known && !s.Has(ability) }

// OwnModule reports whether the minion runs a site's own status function and patch state.
func (s Set) OwnModule() bool { return s == Of(0) }

// OldFormula reports whether the minion runs a formula from before this program's.
func (s Set) OldFormula() bool { return s.contract > 0 && s.contract < Contract }

// Scan reads a column that holds a contract, or null if that is not known.
func (s *Set) Scan(column any) error {
	var contract sql.Null[int]
	err := contract.Scan(column)
	if *s = (Set{}); contract.Valid {
		*s = Of(contract.V)
	}
	return err
}

// Value is the inverse of Scan.
func (s Set) Value() (driver.Value, error) {
	return sql.Null[int64]{V: int64(s.contract), Valid: s.known}.Value()
}
