package advisory

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
)

// Range is what one record says about some versions of one package in one release. It is stored as JSON.
type Range struct {
	// Record is the record's id, and CVEs are those that it names for this package.
	Record string   `json:"r"`
	CVEs   []string `json:"c,omitempty"`
	// Notice says that the record announces a fix, as a DSA does, and is not the vendor's entry for one CVE.
	Notice bool `json:"n,omitempty"`
	// The versions from Introduced on are affected, up to but not including Fixed, or through Last. Each may be empty.
	Introduced string `json:"i,omitempty"`
	Fixed      string `json:"f,omitempty"`
	Last       string `json:"l,omitempty"`
	// FixedAt is when Fixed was published, in Unix seconds. An entry for a CVE does not say, so
	// it is the entry's own date, or that of the change if the entry was seen without this fix.
	FixedAt  int64  `json:"t,omitempty"`
	Severity string `json:"s,omitempty"`
	// Streams are the module streams that the record names, as name:stream.
	Streams []string `json:"m,omitempty"`
	// Branch is set for a line with fixes of its own: a minor release of Red Hat's, such as "9.2", FIPS or Cloud.
	Branch string `json:"b,omitempty"`
}

// About returns the ids of its vulnerabilities.
func (r Range) About() []string {
	if len(r.CVEs) == 0 {
		return []string{r.Record}
	}
	return r.CVEs
}

// EachPackage hands use the ranges of those of some packages that a feed mentions.
func EachPackage(ctx context.Context, conn postgres.Conn, release Release, names []string, use func(name string, ranges []Range)) error {
	var name string
	var ranges []Range
	rows, _ := conn.Query(ctx, "SELECT package, ranges FROM affected_packages WHERE release = $1 AND package = ANY($2)", release, names)
	if _, err := pgx.ForEachRow(rows, []any{&name, &ranges}, func() error {
		use(name, ranges)
		ranges = nil
		return nil
	}); err != nil {
		return fmt.Errorf("read the advisories of packages: %w", err)
	}
	return nil
}

// Exploited returns the day on which each CVE was listed as known to be exploited.
func Exploited(ctx context.Context, conn postgres.Conn) (map[string]time.Time, error) {
	exploited, cve, day := map[string]time.Time{}, "", time.Time{}
	rows, _ := conn.Query(ctx, "SELECT cve, added_on FROM exploited_cves")
	if _, err := pgx.ForEachRow(rows, []any{&cve, &day}, func() error { exploited[cve] = day; return nil }); err != nil {
		return nil, fmt.Errorf("read the exploited CVEs: %w", err)
	}
	return exploited, nil
}
