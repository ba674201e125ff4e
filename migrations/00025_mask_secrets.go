package migrations

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/pressly/goose/v3"

	"github.com/saltern/saltern/internal/callformat"
)

// masking rewrites one column. Beside the value, mask gets the call that call selects for the row, as JSON.
type masking struct {
	table, column, call string
	mask                func(value string, call callformat.Call) string
}

// maskSecrets takes out of what is stored the secrets that are now masked on the way in. It is in Go, as those rules are.
func maskSecrets() *goose.Migration {
	const (
		none   = "'{}'"
		ownJob = "json_build_object('Function', fun, 'Target', json_build_object('Type', target_type))"
		itsJob = `(SELECT '{"Function":' || to_json(fun) || ',"Args":' || args || ',"Kwargs":' || kwargs || '}' FROM jobs WHERE ref = job_ref)`
	)
	text := func(value string, _ callformat.Call) string { return callformat.MaskSecrets(value) }
	grains := asJSON(func(grains map[string]any, _ callformat.Call) map[string]any { return callformat.RedactGrains(grains) })
	maskings := []masking{
		{"minion_grains", "grains", none, grains},
		{"minion_grains", "missing", none, grains},
		// The output comes first, while the arguments still tell which secrets it may echo.
		{"job_minions", "output", itsJob, asJSON(func(output any, call callformat.Call) any { return call.Redactor().Value(output) })},
		{"job_minions", "message", itsJob, func(message string, call callformat.Call) string { return call.Redactor().Text(message) }},
		{"jobs", "args", ownJob, asJSON(func(args []any, call callformat.Call) []any {
			call.Args = args
			return call.Redacted().Args
		})},
		{"jobs", "kwargs", none, asJSON(func(kwargs map[string]any, _ callformat.Call) map[string]any {
			return callformat.Call{Kwargs: kwargs}.Redacted().Kwargs
		})},
		{"jobs", "target", ownJob, func(target string, call callformat.Call) string {
			return callformat.Target{Type: call.Target.Type, Expression: target}.Redacted().Expression
		}},
		{"saved_commands", "command", none, maskCommand},
		{"scans", "failure_text", none, text},
		{"scans", "inventory_error", none, text},
		{"scans", "refresh_error", none, text},
		{"rollout_minions", "message", none, text},
	}
	return goose.NewGoMigration(25, &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
		for _, m := range maskings {
			if err := m.run(ctx, tx); err != nil {
				return fmt.Errorf("mask the secrets in %s.%s: %w", m.table, m.column, err)
			}
		}
		return nil
	}}, nil)
}

// maskCommand rewrites the call and not its text, where a mask could swallow a closing quote.
func maskCommand(text string, _ callformat.Call) string {
	parsed, err := callformat.Parse(text, callformat.Detect)
	if err != nil {
		return callformat.MaskSecrets(text)
	}
	if clean := callformat.ForSaving(parsed.Calls); !reflect.DeepEqual(clean, parsed.Calls) {
		if written := callformat.Write(callformat.JSON, clean...); written.Reason == "" {
			return written.Text
		}
		return callformat.MaskSecrets(text)
	}
	return text
}

// asJSON leaves a value's text as it is unless mask changes the value.
func asJSON[T any](mask func(T, callformat.Call) T) func(string, callformat.Call) string {
	return func(text string, call callformat.Call) string {
		value, err := callformat.DecodeJSON[T]([]byte(text))
		if err != nil {
			return text
		}
		masked := mask(value, call)
		if encoded, err := json.Marshal(masked); err == nil && !reflect.DeepEqual(masked, value) {
			return string(encoded)
		}
		return text
	}
}

func (m masking) run(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, fmt.Sprintf("DECLARE stored CURSOR FOR SELECT ctid::text, %[2]s::text, %[3]s::text FROM %[1]s WHERE %[2]s::text <> ''",
		m.table, m.column, m.call))
	for more := true; more && err == nil; {
		var changed map[string]string
		changed, more, err = m.next(ctx, tx)
		for row, value := range changed {
			if err == nil {
				_, err = tx.ExecContext(ctx, fmt.Sprintf("UPDATE %s SET %s = $1 WHERE ctid = $2::text::tid", m.table, m.column), value, row)
			}
		}
	}
	if err == nil {
		_, err = tx.ExecContext(ctx, "CLOSE stored")
	}
	return err
}

// next reads some rows, and returns the new values of those that change.
func (m masking) next(ctx context.Context, tx *sql.Tx) (changed map[string]string, more bool, err error) {
	rows, err := tx.QueryContext(ctx, "FETCH 500 FROM stored")
	if err != nil {
		return nil, false, err
	}
	changed = map[string]string{}
	for err == nil && rows.Next() {
		var row, value, callText string
		var call callformat.Call
		if err = rows.Scan(&row, &value, &callText); err == nil {
			err = json.Unmarshal([]byte(callText), &call)
		}
		if masked := m.mask(value, call); masked != value {
			changed[row] = masked
		}
		more = true
	}
	return changed, more, errors.Join(err, rows.Err(), rows.Close())
}
