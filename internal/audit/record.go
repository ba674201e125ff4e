package audit

import (
	"crypto/sha256"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

// recordColumns selects a record from audit_log r. It calls no function of ours,
// because whoever can edit the log can also replace those.
const recordColumns = `r.id::text, r.at, r.settles::text, r.user_id::text, r.username, r.via, r.address, r.action, r.resource,
	r.master, r.minions, r.args::text, r.jid, r.change_reference, r.outcome, r.result_code::text, r.message`

// record is a stored row. Any field may be null, since it may have been tampered with.
type record struct {
	id                                                        *string
	at                                                        pgtype.Timestamptz
	settles, userID, username, via, address, action, resource *string
	master                                                    *string
	minions                                                   []*string
	args, jid, changeReference, outcome, resultCode, message  *string
}

func (r *record) targets() []any {
	return []any{&r.id, &r.at, &r.settles, &r.userID, &r.username, &r.via, &r.address, &r.action, &r.resource,
		&r.master, &r.minions, &r.args, &r.jid, &r.changeReference, &r.outcome, &r.resultCode, &r.message}
}

// hash repeats what the database's link_audit_record computes.
func (r *record) hash(previous []byte) []byte {
	at := r.at.Time.UTC().Format("2006-01-02T15:04:05.000000Z")
	content := joinFields(r.id, &at, r.settles, r.userID, r.username, r.via, r.address, r.action, r.resource,
		r.master, new(joinFields(r.minions...)), r.args, r.jid, r.changeReference, r.outcome, r.resultCode, r.message)
	sum := sha256.Sum256([]byte(string(previous) + content))
	return sum[:]
}

func joinFields(fields ...*string) string {
	var joined strings.Builder
	for _, field := range fields {
		if field == nil {
			joined.WriteByte('-')
		} else {
			joined.WriteString(strconv.Itoa(len(*field)) + ":" + *field)
		}
	}
	return joined.String()
}
