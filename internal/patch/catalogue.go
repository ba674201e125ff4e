package patch

import (
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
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
func (c *catalogue) learn(ctx context.Context, conn postgres.Conn, inventories map[uint32][]int32, offers ...map[offer]*roaring.Bitmap) error {
	versions, upgrades := map[int32]bool{}, map[int32]bool{}
	for _, ids := range inventories {
		for _, id := range ids {
			if at(c.ofVersion, id) == 0 {
				versions[id] = true
			}
		}
	}
	for _, sets := range offers {
		for one := range sets {
			if at(c.ofUpgrade, one.upgrade) == 0 {
				upgrades[one.upgrade] = true
			}
		}
	}
	if err := c.read(ctx, conn, "package_versions", versions, &c.ofVersion); err != nil {
		return err
	}
	return c.read(ctx, conn, "upgrades", upgrades, &c.ofUpgrade)
}

func (c *catalogue) read(ctx context.Context, conn postgres.Conn, table string, wanted map[int32]bool, into *[]int32) error {
	if len(wanted) == 0 {
		return nil
	}
	if c.numbers == nil {
		c.numbers = map[string]int32{}
	}
	ids := make([]int32, 0, len(wanted))
	for id := range wanted {
		ids = append(ids, id)
	}
	var id int32
	var name string
	rows, _ := conn.Query(ctx, "SELECT id, name FROM "+table+" WHERE id = ANY($1)", ids)
	if _, err := pgx.ForEachRow(rows, []any{&id, &name}, func() error {
		if c.numbers[name] == 0 {
			c.names = append(c.names, name)
			c.numbers[name] = int32(len(c.names)) //nolint:gosec // There are fewer names than ids.
		}
		*slot(into, id) = c.numbers[name]
		return nil
	}); err != nil {
		return fmt.Errorf("read the names of %s: %w", table, err)
	}
	return nil
}

// versionsOf returns the minions that have each version of one package.
func (c *catalogue) versionsOf(name string, inventories map[uint32][]int32) map[int32]*roaring.Bitmap {
	sets, number := map[int32]*roaring.Bitmap{}, c.numbers[name]
	if number == 0 {
		return sets
	}
	for ref, ids := range inventories {
		for _, id := range ids {
			if at(c.ofVersion, id) == number {
				addTo(sets, id, ref)
			}
		}
	}
	return sets
}

// at reads a list that is zero past its end.
func at[T any](list []T, i int32) (value T) {
	if int(i) < len(list) {
		return list[i]
	}
	return value
}

// slot grows a list until it has a place i.
func slot[T any](list *[]T, i int32) *T {
	if missing := int(i) + 1 - len(*list); missing > 0 {
		*list = append(*list, make([]T, missing)...)
	}
	return &(*list)[i]
}
