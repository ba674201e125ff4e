package postgres

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/saltern/saltern/internal/fault"
)

// ErrAway is the cause with which to cancel work that waits for a database that does not answer.
var ErrAway = errors.New("the database is not answering")

// Explain turns the end of a request whose database has gone away, or is full, into a fault that
// says so, and returns any other error as it is. It is for the edge of the program:
// to a service, a lost database is internal, and must not be taken for trouble with Salt.
func Explain(ctx context.Context, err error) error {
	if fault.Is(err, fault.Internal) && isFull(err) {
		return &fault.Error{Kind: fault.Unavailable, Code: "database_full", Cause: err,
			Message: "The database's disk is full. Saltern changes nothing until there is room, and then carries on by itself. " +
				"If you were changing something, check whether it happened before you try again."}
	}
	if !fault.Is(err, fault.Internal) || !isAway(err) && !errors.Is(context.Cause(ctx), ErrAway) {
		return err
	}
	return &fault.Error{Kind: fault.Unavailable, Code: "database_unavailable", Cause: ErrAway,
		Message: "Saltern cannot reach its database, and carries on by itself when that is back. " +
			"If you were changing something, check whether it happened before you try again."}
}

func isFull(err error) bool {
	refusal, answered := errors.AsType[*pgconn.PgError](err)
	return answered && refusal.Code == "53100"
}

// UnlessFull is for the error of a write that a read can do without.
func UnlessFull(err error) error {
	if isFull(err) {
		return nil
	}
	return err
}

func isAway(err error) bool {
	if refusal, answered := errors.AsType[*pgconn.PgError](err); answered {
		// Class 08 is a broken connection, and 57P a server that is stopping or starting.
		return strings.HasPrefix(refusal.Code, "08") || strings.HasPrefix(refusal.Code, "57P")
	}
	if _, overHTTP := errors.AsType[*url.Error](err); overHTTP {
		return false
	}
	_, unconnected := errors.AsType[*pgconn.ConnectError](err)
	_, broken := errors.AsType[*net.OpError](err)
	return unconnected || broken || errors.Is(err, ErrAway) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
}

// IsAway reports whether the server is down or silent. It asks on a new connection, so a busy pool does not count.
func (db *DB) IsAway(ctx context.Context) bool {
	conn, err := pgx.ConnectConfig(ctx, db.Config().ConnConfig)
	if err != nil {
		return isAway(err) || ctx.Err() != nil
	}
	_ = conn.Close(ctx)
	return false
}
