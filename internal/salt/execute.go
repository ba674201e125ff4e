package salt

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/callformat"
)

// Verdict says how an ad hoc call would be treated.
type Verdict struct {
	// AllowListed means that the Reader sends the call.
	AllowListed bool
	// Reason says why it is not allow-listed, in words fit for a user.
	Reason string
	// Raw means that the Raw handle, where there is one, sends the call.
	Raw bool
	// Reserved is set if the call is refused because it has a page of its own.
	Reserved Reservation
}

// CheckCall judges call with the checks that sending it would meet. It does no
// I/O, and of config it reads only PatchState.
func CheckCall(call callformat.Call, config Config) Verdict {
	config = config.withDefaults()
	call.Client = family(call.Client) // As Execute does.
	body, err := encodeCall(call, "")
	if err == nil {
		req := request{method: http.MethodPost, path: "/", body: body}
		_, readErr := readPolicy().check(context.Background(), req)
		_, err = rawPolicy(config).check(context.Background(), req)
		switch {
		case readErr == nil:
			return Verdict{AllowListed: true, Raw: err == nil}
		case err == nil:
			return Verdict{Reason: readErr.Error(), Raw: true}
		}
	}
	// Whatever else is wrong with it, a reserved call is best explained as one.
	args, _ := jsonTree(call.Args, 0)
	kwargs, _ := jsonTree(call.Kwargs, 0)
	if reservation, reason := reserve(call.Function, args, kwargs, config); reservation != "" {
		return Verdict{Reason: reason, Reserved: reservation}
	}
	return Verdict{Reason: err.Error()}
}

// Submitted is a job that the master has published.
type Submitted struct {
	JID string
	// Minions are the accepted minions that the target matched, dead ones included.
	Minions []string
}

// Reply is the answer to a call that was waited for.
type Reply struct {
	// Minions holds a local call's results: one for each id of a list target, or
	// for each minion that another target matched. Value is set even for a failure.
	Minions Results[json.RawMessage]
	// Value is what a runner or wheel function returned.
	Value json.RawMessage
}

// Execute runs an allow-listed call and waits for it, whether or not its
// client is an asynchronous one. It returns ErrNoMinions if a target other
// than a list matched nothing.
func (r *Reader) Execute(ctx context.Context, call callformat.Call) (Reply, error) {
	return r.handle.execute(ctx, call)
}

// Submit publishes an allow-listed local call as a job. An empty jid lets the master choose.
func (r *Reader) Submit(ctx context.Context, jid string, call callformat.Call) (Submitted, error) {
	return r.handle.submit(ctx, jid, call)
}

// Raw sends any one function except those with a Reservation. Every call counts as a write.
type Raw struct{ handle *handle }

// Execute is Reader.Execute without the allow-list. Prefer Submit for a local
// call, whose results outlive a broken connection.
func (r *Raw) Execute(ctx context.Context, call callformat.Call) (Reply, error) {
	if family(call.Client) == callformat.Local {
		// Only the return code tells a failed command from its output.
		call = withOption(call, "full_return", true)
	}
	return r.handle.execute(ctx, call)
}

// Submit is Reader.Submit without the allow-list.
func (r *Raw) Submit(ctx context.Context, jid string, call callformat.Call) (Submitted, error) {
	return r.handle.submit(ctx, jid, call)
}

func withOption(call callformat.Call, name string, value any) callformat.Call {
	options := map[string]any{}
	maps.Copy(options, call.Options)
	options[name] = value
	call.Options = options
	return call
}

func (h *handle) execute(ctx context.Context, call callformat.Call) (Reply, error) {
	call.Client = family(call.Client)
	if _, given := call.Options["timeout"]; !given && call.Client == callformat.Local {
		call = withOption(call, "timeout", wholeSeconds(h.master.config.MinionTimeout))
	}
	raw, err := h.call(ctx, call, "")
	if err != nil {
		return Reply{}, err
	}
	switch call.Client {
	case callformat.Local:
		return decodeMinionReply(call, raw)
	case callformat.Wheel:
		value, err := wheelValue(call.Function, raw)
		return Reply{Value: value}, err
	}
	if text, _ := decodeString(raw); isSaltError(text) {
		return Reply{}, functionFailed(call.Function, text)
	}
	return Reply{Value: raw}, nil
}

func decodeMinionReply(call callformat.Call, raw json.RawMessage) (Reply, error) {
	values, ok := decodeObject(raw)
	if !ok {
		return Reply{}, badReply("%s did not return an answer for each minion", call.Function)
	}
	_, full := call.Options["full_return"]
	returns := make(map[string]Return, len(values))
	for id, value := range values {
		returns[id] = Return{Value: value}
		if fields, _ := decodeObject(value); full && fields["ret"] != nil {
			ret := decodeReturn(fields, "ret")
			if ret.Success == nil {
				ret.Success = new(ret.Retcode == 0)
			}
			returns[id] = ret
		}
	}
	ids := call.Target.IDs
	if call.Target.Type != "list" {
		if ids = sortedKeys(values); len(ids) == 0 {
			return Reply{}, ErrNoMinions
		}
	}
	return Reply{Minions: judgeReturns(ids, returns)}, nil
}

func (h *handle) submit(ctx context.Context, jid string, call callformat.Call) (Submitted, error) {
	if family(call.Client) != callformat.Local {
		return Submitted{}, refused("Only a call to minions can be submitted as a job.")
	}
	call.Client = callformat.LocalAsync
	body, err := encodeCall(call, jid)
	if err != nil {
		return Submitted{}, err
	}
	return h.submitEncoded(ctx, body)
}

func (h *handle) submitEncoded(ctx context.Context, body []byte) (Submitted, error) {
	began := time.Now()
	raw, err := h.callEncoded(ctx, body)
	h.master.notePublish(time.Since(began))
	if err != nil {
		return Submitted{}, err
	}
	fields, ok := decodeObject(raw)
	if ok && len(fields) == 0 {
		return Submitted{}, ErrNoMinions
	}
	minions, ok := decode[[]string](fields["minions"])
	if !ok || fields.text("jid") == "" {
		return Submitted{}, badReply("it does not name the job and its minions")
	}
	return Submitted{JID: fields.text("jid"), Minions: minions}, nil
}
