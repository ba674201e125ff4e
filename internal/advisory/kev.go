package advisory

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
)

const maxCatalogueBytes = 32 << 20

// catalogue is CISA's list of exploited CVEs.
type catalogue struct {
	added      map[string]time.Time
	unreadable map[string]string
}

func parseCatalogue(document []byte) (catalogue, error) {
	var raw struct {
		Count           int        `json:"count"`
		Vulnerabilities list[span] `json:"vulnerabilities"`
	}
	c := catalogue{map[string]time.Time{}, map[string]string{}}
	if err := decodeJSON(document, &raw); err != nil {
		return c, err
	}
	if len(raw.Vulnerabilities) < raw.Count {
		return c, fmt.Errorf("it lists only %d of its %d CVEs", len(raw.Vulnerabilities), raw.Count)
	}
	for i, at := range raw.Vulnerabilities {
		var listed struct {
			CVE   string `json:"cveID"`
			Added string `json:"dateAdded"`
		}
		err := at.decode(document, &listed)
		cves := cvesIn([]string{strings.ToUpper(strings.TrimSpace(listed.CVE))})
		day, dayErr := time.Parse(time.DateOnly, strings.TrimSpace(listed.Added))
		switch entry := fmt.Sprint("entry ", i+1); {
		case err != nil:
			c.unreadable[entry] = postgres.Text(err.Error())
		case cves == nil:
			c.unreadable[entry] = "its cveID is not a CVE"
		case dayErr != nil || day.Unix() <= 0:
			c.unreadable[cves[0]] = "its dateAdded is not a day"
		default:
			c.added[cves[0]] = day
		}
	}
	if len(c.unreadable) > min(len(c.added), maxUnreadable) {
		return c, fmt.Errorf("%d of its entries have no usable cveID and dateAdded", len(c.unreadable))
	}
	if len(c.added) == 0 {
		return c, fmt.Errorf("it lists no CVEs under %q", "vulnerabilities")
	}
	return c, nil
}

func (a *attempt) importCatalogue(ctx context.Context) error {
	f, err := a.source.open(ctx, a.memory.Archive, maxCatalogueBytes)
	if err != nil {
		return err
	}
	if f == nil {
		return a.commit(ctx, nil)
	}
	defer f.close()
	document, err := io.ReadAll(asText(f))
	if err != nil {
		return err
	}
	c, err := parseCatalogue(document)
	if err != nil {
		return failure("%s is not CISA's catalogue in JSON: %v.", a.source, err)
	}
	return a.commit(ctx, func(tx pgx.Tx, _ int64) (bool, error) {
		stored, err := Exploited(ctx, tx)
		if err != nil {
			return false, err
		}
		// Any CVE that seems gone may be an entry that could not be read.
		for cve, day := range stored {
			if _, listed := c.added[cve]; !listed && len(c.unreadable) > 0 {
				c.added[cve] = day
			}
		}
		if err := a.checkShrinkage("exploited CVEs", len(stored), len(c.added)); err != nil {
			return false, err
		}
		changed := !maps.EqualFunc(stored, c.added, time.Time.Equal)
		a.dateBy(a.memory.Archive, f.stamp, changed)
		a.memory.Archive, a.memory.Records, a.memory.Unreadable = f.stamp, len(c.added), c.unreadable
		if !changed {
			return false, nil
		}
		return true, c.store(ctx, tx)
	})
}

func (c catalogue) store(ctx context.Context, tx pgx.Tx) error {
	cves, days := slices.Collect(maps.Keys(c.added)), []time.Time{}
	for _, cve := range cves {
		days = append(days, c.added[cve])
	}
	if _, err := tx.Exec(ctx, `WITH gone AS (DELETE FROM exploited_cves WHERE cve NOT IN (SELECT unnest($1::text[])))
		INSERT INTO exploited_cves AS e SELECT * FROM unnest($1::text[], $2::date[])
		ON CONFLICT (cve) DO UPDATE SET added_on = excluded.added_on WHERE e.added_on <> excluded.added_on`, cves, days); err != nil {
		return fmt.Errorf("store the exploited CVEs: %w", err)
	}
	return nil
}
