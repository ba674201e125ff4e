package api

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// Error is the body of every failure.
type Error struct {
	Detail any     `json:"detail" doc:"A sentence; or, for a malformed request, a list of {loc, msg, type}."`
	Code   string  `json:"code" doc:"A stable name for the cause."`
	Guards []Guard `json:"guards,omitempty" doc:"Every guard that refused an apply."`

	status int
}

// Guard is one guard's reason for refusing an apply.
type Guard struct {
	Guard   string   `json:"guard"`
	Message string   `json:"message"`
	Minions []string `json:"minions"`
}

type inputProblem struct {
	Loc  []string `json:"loc"`
	Msg  string   `json:"msg"`
	Type string   `json:"type"`
}

func (e *Error) Error() string { return e.Code }

// GetStatus tells huma the HTTP status.
func (e *Error) GetStatus() int { return e.status }

// huma offers only this package variable for changing the shape of its errors.
func init() {
	huma.NewError = newError
}

// newError reports the failures that huma finds itself. It leaves out the
// offending value, which could be a password.
func newError(status int, message string, causes ...error) huma.StatusError {
	switch status {
	case http.StatusUnauthorized:
		return &Error{status: status, Code: "unauthenticated", Detail: message}
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		var problems []inputProblem
		for _, cause := range causes {
			if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
				problems = append(problems, inputProblem{strings.Split(detail.Location, "."), detail.Message, "value_error"})
			}
		}
		if problems == nil {
			problems = []inputProblem{{[]string{"body"}, message, "value_error"}}
		}
		return &Error{status: http.StatusUnprocessableEntity, Code: "invalid_request", Detail: problems}
	}
	return &Error{status: status, Code: strings.ToLower(strings.ReplaceAll(http.StatusText(status), " ", "_")), Detail: message}
}

// ErrorOf is the body for a failure.
func ErrorOf(known *fault.Error) *Error {
	refusals, _ := errors.AsType[salt.GuardError](known)
	return &Error{status: int(known.Kind), Code: known.Code, Detail: known.Message, Guards: slicex.Map(refusals, func(refusal salt.Refusal) Guard {
		return Guard{string(refusal.Guard), refusal.Message, OrEmpty(refusal.Minions)}
	})}
}

// WriteError answers a request that never reached an operation.
func WriteError(w http.ResponseWriter, known *fault.Error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(known.Kind))
	_ = json.NewEncoder(w).Encode(ErrorOf(known)) // the client has gone, and nobody is left to tell
}
