package compliance

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/vulnerability"
)

// Outstanding is the fixes that a vendor has published for one package, and that are not in effect on a minion. It is stored as JSON.
type Outstanding struct {
	Package   string `json:"package"`
	Source    string `json:"source"`
	Installed string `json:"installed"`
	// Update is the pending update that brings some of them. Explained says that its version is one that the advisories name.
	Update    string `json:"update,omitempty"`
	Explained bool   `json:"explained,omitempty"`
	// Added is when the minion was seen to gain the package, or zero.
	Added time.Time           `json:"added,omitzero"`
	Fixes []vulnerability.Fix `json:"fixes"`

	upgrade int32
	digest  string
}

// since is when the clock of a fix starts.
func (o Outstanding) since(fix vulnerability.Fix) time.Time {
	if o.Added.After(fix.Published) {
		return o.Added
	}
	return fix.Published
}

// unmet are the fixes that no pending update brings.
func (o Outstanding) unmet() []vulnerability.Fix {
	return slicex.Filter(o.Fixes, func(fix vulnerability.Fix) bool { return fix.State != vulnerability.FixAvailable })
}

// brought are those that its Update brings.
func (o Outstanding) brought() []vulnerability.Fix {
	return slicex.Filter(o.Fixes, func(fix vulnerability.Fix) bool { return fix.State == vulnerability.FixAvailable })
}

// addExposures gives minions what the advisories say that they lack.
func addExposures(minions []storedFacts, exposures map[int64]vulnerability.Exposure) {
	shared := map[string][]vulnerability.Fix{}
	for i, d := range minions {
		exposure := exposures[d.Ref]
		minions[i].matched = exposure.Reason == ""
		for _, p := range exposure.Packages {
			fixes := p.FixesDigest()
			if _, seen := shared[fixes]; !seen && fixes != "" {
				shared[fixes] = p.Fixes()
			}
			if len(shared[fixes]) > 0 {
				minions[i].outstanding = append(minions[i].outstanding, Outstanding{p.Name, p.Source, p.Installed, p.Update, p.Explained(), p.Added, shared[fixes], p.Upgrade,
					postgres.Digest(p.Name, p.Source, p.Installed, p.Update, strconv.Itoa(int(p.Upgrade)), strconv.FormatBool(p.Explained()), p.Added.UTC().String(), fixes)})
			}
		}
	}
}

// storeOutstanding fills in the ids of the minions' outstanding fixes.
func storeOutstanding(ctx context.Context, tx pgx.Tx, minions []storedFacts) error {
	var all []*Outstanding
	for _, d := range minions {
		for i := range d.outstanding {
			all = append(all, &d.outstanding[i])
		}
	}
	ids, err := postgres.InternByDigest(ctx, tx, "SELECT id FROM outstanding_fixes WHERE digest = wanted", all, func(o *Outstanding) string { return o.digest },
		func(digests []string, missing []*Outstanding) error {
			var batch pgx.Batch
			var links []advisory.Rated
			for i, o := range missing {
				var unmetSince *time.Time
				if unmet := o.unmet(); len(unmet) > 0 {
					unmetSince = new(slices.MinFunc(slicex.Map(unmet, o.since), time.Time.Compare))
				}
				batch.Queue("INSERT INTO outstanding_fixes (digest, package, update, unmet_since, content) VALUES ($1, $2, $3, $4, $5)", digests[i], o.Package, o.Update, unmetSince, o)
				if o.Update != "" {
					links = append(links, advisory.Rated{Upgrade: o.upgrade, Rating: vulnerability.Rated(advisory.Rating{}, o.brought())})
				}
			}
			if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
				return err
			}
			return advisory.Link(ctx, tx, links)
		})
	if err != nil {
		return fmt.Errorf("store the outstanding fixes: %w", err)
	}
	for i, d := range minions {
		minions[i].outstandingIDs, ids = append([]int32{}, ids[:len(d.outstanding)]...), ids[len(d.outstanding):]
		slices.Sort(minions[i].outstandingIDs)
	}
	return nil
}

func readOutstanding(ctx context.Context, conn postgres.Conn, ids []int32) (map[int32]Outstanding, error) {
	found := map[int32]Outstanding{}
	if len(ids) == 0 {
		return found, nil
	}
	var id int32
	var o Outstanding
	rows, _ := conn.Query(ctx, "SELECT id, content FROM outstanding_fixes WHERE id = ANY($1)", ids)
	if _, err := pgx.ForEachRow(rows, []any{&id, &o}, func() error { found[id], o = o, Outstanding{}; return nil }); err != nil {
		return nil, fmt.Errorf("read the outstanding fixes: %w", err)
	}
	return found, nil
}
