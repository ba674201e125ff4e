package audit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
)

const maxProblemsListed = 100

// Damage is a way in which the log can differ from what was written.
type Damage string

// The kinds of damage.
const (
	Edited    Damage = "edited"
	Removed   Damage = "removed"
	Reordered Damage = "reordered"
	// Inserted is a row that the chain does not hold.
	Inserted Damage = "inserted"
	// HeadMissing means that the tail was cut or the chain rewritten.
	HeadMissing Damage = "head_missing"
)

// Problem is one place where the log is damaged.
type Problem struct {
	Kind Damage `json:"kind"`
	// Record is the id of the row at or just after the damage, or 0.
	Record  int64  `json:"record"`
	Message string `json:"message"`
}

// Report is what a walk of the chain found.
type Report struct {
	// Records counts intents and outcomes apart, so it can exceed the number of entries.
	Records int `json:"records"`
	// Head is the hash of the last link, and EarlierHead the one that was looked for, if any.
	Head        string `json:"head"`
	EarlierHead string `json:"earlier_head"`
	// Problems lists the first hundred of ProblemCount.
	ProblemCount int       `json:"problem_count"`
	Problems     []Problem `json:"problems"`
}

// Intact reports whether nothing was found.
func (r Report) Intact() bool {
	return r.ProblemCount == 0
}

// Verdict says in a sentence what was found.
func (r Report) Verdict() string {
	switch {
	case !r.Intact():
		return fmt.Sprintf("The audit log has been altered: %s in %s.", prose.Count(r.ProblemCount, "problem"), prose.Count(r.Records, "record"))
	case r.EarlierHead != "":
		return fmt.Sprintf("The chain of %s is intact, and holds the earlier head.", prose.Count(r.Records, "record"))
	}
	return fmt.Sprintf("The chain of %s is intact.", prose.Count(r.Records, "record"))
}

func (r *Report) add(kind Damage, record int64, format string, args ...any) {
	if r.ProblemCount++; r.ProblemCount <= maxProblemsListed {
		r.Problems = append(r.Problems, Problem{kind, record, fmt.Sprintf(format, args...)})
	}
}

// Verify recomputes the whole chain, and writes nothing. If earlierHead is not
// empty, the chain must hold it; one that is not a hash is an Invalid fault.
// Damage is in the report, and is not an error.
func Verify(ctx context.Context, db *postgres.DB, earlierHead string) (Report, error) {
	earlier, err := hex.DecodeString(strings.TrimSpace(earlierHead))
	if err != nil || len(earlier) != 0 && len(earlier) != sha256.Size {
		return Report{}, fault.New(fault.Invalid, "bad_head", "A head hash is 64 hexadecimal digits.")
	}
	report := Report{EarlierHead: hex.EncodeToString(earlier), Problems: []Problem{}}
	snapshot := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
	if err := pgx.BeginTxFunc(ctx, db, snapshot, func(tx pgx.Tx) error {
		if err := report.walk(ctx, tx, earlier); err != nil {
			return err
		}
		return report.findUnlinked(ctx, tx)
	}); err != nil {
		return Report{}, fmt.Errorf("read the audit chain: %w", err)
	}
	return report, nil
}

func (r *Report) walk(ctx context.Context, tx pgx.Tx, earlier []byte) error {
	var (
		position, lastPosition, id int64
		previous, hash             []byte
		row                        record
	)
	head := make([]byte, sha256.Size)
	found := len(earlier) == 0 || bytes.Equal(earlier, head)
	rows, _ := tx.Query(ctx, `SELECT c.position, c.record, c.previous, c.hash, `+recordColumns+`
		FROM audit_chain c LEFT JOIN audit_log r ON r.id = c.record ORDER BY c.position`)
	_, err := pgx.ForEachRow(rows, append([]any{&position, &id, &previous, &hash}, row.targets()...), func() error {
		switch {
		case position > lastPosition+1:
			r.add(Removed, id, "The chain lacks %s before record %d.", prose.Count(int(position-lastPosition-1), "record"), id)
		case position <= lastPosition || !bytes.Equal(previous, head):
			r.add(Reordered, id, "Record %d does not follow the record that it was written after.", id)
		}
		switch {
		case row.id == nil:
			r.add(Removed, id, "Record %d was removed.", id)
		case !bytes.Equal(hash, row.hash(previous)):
			r.add(Edited, id, "Record %d was edited.", id)
		}
		r.Records++
		head, lastPosition, found = bytes.Clone(hash), position, found || bytes.Equal(hash, earlier)
		return nil
	})
	r.Head = hex.EncodeToString(head)
	if !found {
		r.add(HeadMissing, 0, "The earlier head is not in the chain: the tail was cut, the chain was rewritten, or the head is another log's.")
	}
	return err
}

func (r *Report) findUnlinked(ctx context.Context, tx pgx.Tx) error {
	var id int64
	rows, _ := tx.Query(ctx, "SELECT id FROM audit_log r WHERE NOT EXISTS (SELECT FROM audit_chain c WHERE c.record = r.id) ORDER BY id")
	_, err := pgx.ForEachRow(rows, []any{&id}, func() error {
		r.add(Inserted, id, "Record %d is not in the chain.", id)
		return nil
	})
	return err
}
