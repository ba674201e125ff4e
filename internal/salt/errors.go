package salt

import (
	"errors"
	"fmt"
)

var (
	// ErrReadOnly means that Config.ReadOnly withholds a handle.
	ErrReadOnly = errors.New("this console is read-only: it sends Salt nothing that changes anything")
	// ErrRawDisabled means that Config.AllowRaw is not set.
	ErrRawDisabled = errors.New("only allow-listed calls run unless the console is started with --allow-raw")
	// ErrUnknownJob means that the master's job cache does not hold a jid. That
	// does not prove that the job never ran.
	ErrUnknownJob = errors.New("the master has no record of this job")
	// ErrNoMinions means that the master published nothing, as no accepted minion matched.
	ErrNoMinions = errors.New("no accepted minion matched the target, so nothing was sent")
	// ErrJobUnfinished means that a wait ended before every minion had returned.
	ErrJobUnfinished = errors.New("not every minion returned in time, so the outcome is unknown")
)

// ErrorKind classifies an Error.
type ErrorKind string

// The kinds of Error.
const (
	Refused        ErrorKind = "refused"         // this client would not send the call
	Unreachable    ErrorKind = "unreachable"     // no connection, or a broken one
	Timeout        ErrorKind = "timeout"         // a deadline passed, or the caller gave up
	TLS            ErrorKind = "tls"             // the certificate or the handshake failed
	Login          ErrorKind = "login"           // no usable session could be had
	ACLDenied      ErrorKind = "denied"          // the master's ACL lacks a right
	ClientDisabled ErrorKind = "client_disabled" // netapi_enable_clients lacks a client
	RateLimited    ErrorKind = "rate_limited"    // HTTP 429 on every attempt
	HTTPStatus     ErrorKind = "http"            // any other status
	BadReply       ErrorKind = "bad_reply"       // a reply that is malformed or too large
	FunctionFailed ErrorKind = "failed"          // a function on the master reported an error
)

// Error is the failure of a whole request. It holds no password or token.
type Error struct {
	Kind ErrorKind
	// Status is the HTTP status, or 0 if there was no reply.
	Status int
	// Message says what happened and how to fix it, in words fit for a user.
	Message string
	// Right is what the ACL lacks, for ACLDenied.
	Right *Right

	reached bool
	cause   error
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the underlying network or context error, if any.
func (e *Error) Unwrap() error { return e.cause }

// KindOf returns the kind of the Error in err's chain, or "" if there is none.
func KindOf(err error) ErrorKind {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Kind
	}
	return ""
}

// MayHaveReached is false only when the request that returned err certainly
// did not run. After true, a write must not be sent again.
func MayHaveReached(err error) bool {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.reached
	}
	if _, ok := errors.AsType[GuardError](err); ok {
		return false
	}
	return !errors.Is(err, ErrReadOnly) && !errors.Is(err, ErrRawDisabled) && !errors.Is(err, ErrNoMinions)
}

func refused(format string, args ...any) *Error {
	return &Error{Kind: Refused, Message: fmt.Sprintf(format, args...)}
}

// badReply never quotes the reply, which may hold secrets and may end up in a log.
func badReply(format string, args ...any) *Error {
	return &Error{
		Kind: BadReply, Status: 200, reached: true,
		Message: "Salt's reply was not understood: " + fmt.Sprintf(format, args...) + ".",
	}
}

func functionFailed(function, text string) *Error {
	return &Error{
		Kind: FunctionFailed, Status: 200, reached: true,
		Message: fmt.Sprintf("%s failed on the master: %s", function, quotable(lastTracebackLine(text))),
	}
}
