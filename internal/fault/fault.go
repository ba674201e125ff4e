// Package fault holds the errors that are safe to show to a user. Any other
// error is internal: it is logged, and the user sees only that something broke.
package fault

import (
	"errors"
	"fmt"
	"net/http"
)

// Kind is the class of a fault. Its value is the HTTP status that reports it,
// which the audit log also stores as the result code.
type Kind int

// The kinds of fault.
const (
	Unauthenticated Kind = http.StatusUnauthorized
	Forbidden       Kind = http.StatusForbidden
	NotFound        Kind = http.StatusNotFound
	TooSlow         Kind = http.StatusRequestTimeout
	Conflict        Kind = http.StatusConflict
	Stale           Kind = http.StatusPreconditionFailed
	TooLarge        Kind = http.StatusRequestEntityTooLarge
	AddressTooLong  Kind = http.StatusRequestURITooLong
	Invalid         Kind = http.StatusUnprocessableEntity
	Throttled       Kind = http.StatusTooManyRequests
	Internal        Kind = http.StatusInternalServerError
	SaltFailed      Kind = http.StatusBadGateway
	Unavailable     Kind = http.StatusServiceUnavailable
)

// Error is a refusal or failure with a stable code and a sentence for people.
type Error struct {
	Kind    Kind
	Code    string
	Message string
	// Cause is kept for errors.As and never shown.
	Cause error
}

// New returns a fault whose message is formatted as by fmt.Sprintf.
func New(kind Kind, code, format string, args ...any) *Error {
	return &Error{Kind: kind, Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.Cause }

// From returns the fault in err's chain, or one of kind Internal that reveals nothing.
func From(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return &Error{Kind: Internal, Code: "internal", Cause: err,
		Message: "Something went wrong inside Saltern. The server log has the details."}
}

// Is reports whether err is a fault of the given kind.
func Is(err error, kind Kind) bool {
	return err != nil && From(err).Kind == kind
}
