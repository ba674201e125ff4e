package group

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
)

// Rule is something that another package has set for a group.
type Rule struct {
	GroupID int64
	// Name reads as in "It lifts the window Nights".
	Name string
	// InUse, unless it is empty, says why the group cannot be deleted. It has %s for the group's name.
	InUse string
}

// Dependents are how groups learn what relies on them.
type Dependents struct {
	Rules []FindRules
	// Searches returns those of the recurring rollouts.
	Searches func(ctx context.Context, conn postgres.Conn) ([]string, error)
}

// FindRules returns one package's rules that are in force.
type FindRules func(ctx context.Context, conn postgres.Conn, now time.Time) ([]Rule, error)

// ReadRules makes rules of a query that selects their GroupID and Name.
func ReadRules(ctx context.Context, conn postgres.Conn, inUse, sql string, args ...any) ([]Rule, error) {
	rows, _ := conn.Query(ctx, sql, args...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (Rule, error) {
		rule := Rule{InUse: inUse}
		err := row.Scan(&rule.GroupID, &rule.Name)
		return rule, err
	})
}

func (s *Service) rules(ctx context.Context, tx pgx.Tx) (all []Rule, err error) {
	for _, find := range s.dependents.Rules {
		rules, err := find(ctx, tx, s.Now())
		if err != nil {
			return nil, fmt.Errorf("read what is set for groups: %w", err)
		}
		all = append(all, rules...)
	}
	return all, nil
}
