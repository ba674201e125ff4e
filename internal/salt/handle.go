package salt

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/saltern/saltern/internal/callformat"
)

// handle sends what one policy permits, over its master's session.
type handle struct {
	master *Master
	policy *policy
	client *http.Client
}

// call runs one call and returns its element of the reply. jid may be empty.
func (h *handle) call(ctx context.Context, call callformat.Call, jid string) (json.RawMessage, error) {
	body, err := encodeCall(call, jid)
	if err != nil {
		return nil, err
	}
	return h.callEncoded(ctx, body)
}

func (h *handle) callEncoded(ctx context.Context, body []byte) (json.RawMessage, error) {
	reply, err := h.fetch(ctx, post("/", body))
	if err != nil {
		return nil, err
	}
	return onlyElement(reply, "return")
}

// fetch sends a request whose reply is a JSON object.
func (h *handle) fetch(ctx context.Context, req request) (object, error) {
	reply, err := h.send(ctx, req)
	if err != nil {
		return nil, err
	}
	fields, ok := parseObject(reply.body)
	if !ok {
		return nil, badReply("it is not a JSON object, so check that the Salt URL points at salt-api")
	}
	return fields, nil
}

// send returns a successful response or an *Error. A request that the policy
// refuses causes no traffic at all, not even a login.
func (h *handle) send(ctx context.Context, req request) (response, error) {
	permit, err := h.policy.check(ctx, req)
	if err != nil {
		return response{}, err
	}
	if err := h.master.denials.recall(permit); err != nil {
		return response{}, err
	}
	for renewed := false; ; renewed = true {
		ticket, fresh, err := h.master.session.acquire(ctx)
		if err != nil {
			return response{}, err
		}
		reply, err := h.exchangeWithRetries(ctx, req, ticket.token, permit.repeatable)
		if err != nil || reply.succeeded() {
			return reply, err
		}
		page := pageText(reply.body, ticket.token)
		if reply.status != http.StatusUnauthorized {
			return response{}, statusError(reply.status, page)
		}

		noSession := strings.Contains(page, "No permission")
		switch {
		case permit.waitsForMinions && !permit.repeatable && strings.Contains(page, "Authentication"):
			// While it waits, Salt uses the token again to ask minions about the job.
			h.master.session.discard(ticket)
			return response{}, &Error{
				Kind: Login, Status: reply.status, reached: true,
				Message: "Salt's token expired, perhaps after the call had started, so it was not sent again.",
			}
		case !fresh && !renewed:
			h.master.session.discard(ticket)
		case noSession || permit.right.Function == "":
			h.master.session.discard(ticket)
			return response{}, &Error{
				Kind: Login, Status: reply.status,
				Message: "salt-api refused a session that it had just issued. It may be restarting, or a load balancer may be spreading requests over several salt-api processes.",
			}
		default:
			return response{}, h.master.denials.record(permit, ticket.account)
		}
	}
}
