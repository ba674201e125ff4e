package patch

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// catalogue numbers package names from one, and knows the name of each version
// and upgrade that it has been shown. Those rows never change, so it only grows.
type catalogue struct {
	// names is indexed by a name's number less one.
	names   []string
	numbers map[string]int32
	// ofVersion and ofUpgrade are indexed by id, and hold zero where the name is not known.
	ofVersion, ofUpgrade []int32
}

// learn reads the names of whatever it does not know yet.
func (c *catalogue) learn(ctx context.Context, conn postgres.Conn, all ...minionPackages) error {
	versions, upgrades := map[int32]bool{}, map[int32]bool{}
	for _, held := range all {
		for _, ids := range held.versions {
			for _, id := range ids {
				if slicex.At(c.ofVersion, id) == 0 {
					versions[id] = true
				}
			}
		}
		for _, open := range held.offers {
			for _, one := range open {
				if slicex.At(c.ofUpgrade, one.upgrade) == 0 {
					upgrades[one.upgrade] = true
				}
			}
		}
	}
	if err := c.read(ctx, conn, "SELECT id, name FROM package_versions", versions, &c.ofVersion); err != nil {
		return err
	}
	return c.read(ctx, conn, "SELECT id, name FROM upgrades", upgrades, &c.ofUpgrade)
}

func (c *catalogue) read(ctx context.Context, conn postgres.Conn, sql string, wanted map[int32]bool, into *[]int32) error {
	if len(wanted) == 0 {
		return nil
	}
	if c.numbers == nil {
		c.numbers = map[string]int32{}
	}
	var id int32
	var name string
	rows, _ := conn.Query(ctx, sql+" WHERE id = ANY($1)", slices.Collect(maps.Keys(wanted)))
	if _, err := pgx.ForEachRow(rows, []any{&id, &name}, func() error {
		if c.numbers[name] == 0 {
			c.names = append(c.names, name)
			c.numbers[name] = int32(len(c.names)) //nolint:gosec // There are fewer names than ids.
		}
		*slicex.Slot(into, id) = c.numbers[name]
		return nil
	}); err != nil {
		return fmt.Errorf("read the names of packages: %w", err)
	}
	return nil
}

// versionsOf returns the minions that have each version of one package.
func (c *catalogue) versionsOf(name string, inventories map[uint32][]int32) index.Sets[int32] {
	sets, number := index.Sets[int32]{}, c.numbers[name]
	if number == 0 {
		return sets
	}
	for ref, ids := range inventories {
		for _, id := range ids {
			if slicex.At(c.ofVersion, id) == number {
				sets.Add(id, ref)
			}
		}
	}
	return sets
}
