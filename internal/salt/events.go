package salt

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/prose"
)

const (
	eventsPath = "/events"
	// The stream has no heartbeat, so a long silence may be a dead connection.
	eventSilence = 10 * time.Minute
)

// EventKind says which fields of an Event are set.
type EventKind string

// The kinds of Event.
const (
	// EventConnected follows every gap. Salt replays nothing, so poll to catch up.
	EventConnected    EventKind = "connected"
	EventDisconnected EventKind = "disconnected" // Err
	EventKey          EventKind = "key"          // Minion; Action is "accept", "reject" or "delete"
	EventAuth         EventKind = "auth"         // Minion; Action is "accept", "pend", "denied" or "reject"
	EventMinionStart  EventKind = "minion_start" // Minion
	EventJobNew       EventKind = "job_new"      // Job, without returns
	EventJobReturn    EventKind = "job_return"   // Minion, Return; Job has JID, Function and the arguments
	EventMasterJob    EventKind = "master_job"   // a runner or wheel job began; Job has JID, Function and User
	EventGrains       EventKind = "grains"       // Minion, whose grains the master has cached anew
	EventSkipped      EventKind = "skipped"      // one was too large to read
)

// Event is a hint from the master's event bus. Events get lost, and a minion
// can forge one, so confirm anything that matters by asking.
type Event struct {
	Kind EventKind
	// Time is the master's stamp, or zero if there is none.
	Time   time.Time
	Minion string
	Action string
	Job    Job
	Return Return
	Err    error
}

// Events follows GET /events and calls deliver for each Event, one at a time.
// It reconnects with back-off until ctx ends or the master is closed.
// Every other kind of event is dropped undecoded: some hold tokens and keys.
func (r *Reader) Events(ctx context.Context, deliver func(Event)) {
	master := r.handle.master
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(master.session.open, cancel)()
	for failures := 1; ; failures++ {
		opened := false
		err := r.readStream(ctx, func(event Event) {
			opened = true
			deliver(event)
		})
		if ctx.Err() != nil {
			return
		}
		if opened {
			failures = 1
		}
		deliver(Event{Kind: EventDisconnected, Err: err})
		if !background.Sleep(ctx, master.config.backOff(failures)) {
			return
		}
	}
}

// CheckEvents opens the event stream and closes it again.
func (r *Reader) CheckEvents(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := r.openEvents(ctx)
	if err != nil {
		return err
	}
	_ = stream.Close()
	return nil
}

func (r *Reader) openEvents(ctx context.Context) (io.ReadCloser, error) {
	reply, err := r.handle.send(ctx, get(eventsPath))
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(reply.header.Get("Content-Type"), "text/event-stream") {
		_ = reply.stream.Close()
		return nil, badReply("GET /events is not an event stream")
	}
	return reply.stream, nil
}

// readStream reads one connection to its end, and returns why it ended.
func (r *Reader) readStream(ctx context.Context, deliver func(Event)) error {
	config := r.handle.master.config
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := r.openEvents(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	deliver(Event{Kind: EventConnected})

	silence := time.AfterFunc(eventSilence, cancel)
	defer silence.Stop()
	lines := bufio.NewReaderSize(stream, 64<<10)
	for echo := false; ; {
		limit := config.MaxReplyBytes
		if echo {
			limit = 0
		}
		line, whole, err := readLine(lines, limit)
		if err != nil {
			return &Error{Kind: Unreachable, reached: true, Message: "Salt's event stream ended."}
		}
		silence.Reset(eventSilence)
		if echo {
			echo = false
			continue
		}
		// The bus repeats every runner's and wheel's reply, our own large ones included. Those are not even kept.
		echo = (bytes.HasPrefix(line, []byte("tag: salt/run/")) || bytes.HasPrefix(line, []byte("tag: salt/wheel/"))) &&
			!bytes.HasSuffix(bytes.TrimSpace(line), []byte("/new"))
		if !whole {
			config.Logger.WarnContext(ctx, "salt event skipped as too large", "limit_bytes", config.MaxReplyBytes)
			deliver(Event{Kind: EventSkipped})
			continue
		}
		// The "tag:" lines are otherwise ignored: a tag may hold a line break, and the JSON repeats it.
		if payload, isData := bytes.CutPrefix(line, []byte("data:")); isData {
			if event, ok := decodeEvent(payload); ok {
				deliver(event)
			}
		}
	}
}

// readLine consumes a line of any length, but keeps none of one longer than limit.
func readLine(lines *bufio.Reader, limit int64) (line []byte, whole bool, err error) {
	whole = true
	for {
		part, err := lines.ReadSlice('\n')
		if whole = whole && int64(len(line)+len(part)) <= limit; whole {
			line = append(line, part...)
		} else {
			line = nil
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, whole, err
		}
	}
}

func decodeEvent(payload []byte) (Event, bool) {
	envelope, _ := parseObject(payload)
	tag := envelope.text("tag")
	if !prose.ContainsAny(tag, "salt/key", "salt/auth", "/start", "/new", "/ret/", "minion/refresh/") {
		return Event{}, false
	}
	data, _ := decodeObject(envelope["data"])
	id, jid, refreshed := data.text("id"), data.text("jid"), data.text("Minion data cache refresh")
	event := Event{Minion: id}
	event.Time, _ = time.Parse("2006-01-02T15:04:05.999999", strings.TrimSuffix(data.text("_stamp"), "+00:00"))

	// Each tag must agree with its data, and only a start may come from event.send on a minion.
	switch {
	case id != "" && tag == "salt/minion/"+id+"/start":
		event.Kind = EventMinionStart
	case data.text("cmd") == "_minion_event":
	case id != "" && tag == "salt/key":
		// Salt 3008 says "accepted" and "rejected".
		event.Kind, event.Action = EventKey, strings.TrimSuffix(data.text("act"), "ed")
	case id != "" && tag == "salt/auth":
		event.Kind, event.Action = EventAuth, data.text("act")
		if event.Action == "" {
			event.Action = "reject" // Salt names no action when a rejected key tries again.
		}
	case refreshed != "" && tag == "minion/refresh/"+refreshed:
		event.Kind, event.Minion = EventGrains, refreshed
	// Before release 3008 a wheel call is told of twice, the second time without its user.
	case isJID(jid) && (tag == "salt/run/"+jid+"/new" || tag == "salt/wheel/"+jid+"/new" && data.text("user") != "UNKNOWN"):
		event.Kind, event.Job = EventMasterJob, Job{JID: jid, Function: data.text("fun"), User: data.text("user")}
	case isJID(jid) && tag == "salt/job/"+jid+"/new":
		event.Kind, event.Job = EventJobNew, eventJob(data, "arg")
		event.Job.setTarget(data["tgt"], data.text("tgt_type"))
		event.Job.Minions, _ = decode[[]string](data["minions"])
		event.Job.Started = event.Time
	case id != "" && isJID(jid) && tag == "salt/job/"+jid+"/ret/"+id:
		event.Kind, event.Job, event.Return = EventJobReturn, eventJob(data, "fun_args"), decodeReturn(data, "return")
	}
	return event, event.Kind != ""
}

func eventJob(data object, argumentsField string) Job {
	job := Job{JID: data.text("jid"), Function: functionName(data["fun"]), User: data.text("user")}
	job.Args, job.Kwargs = splitArguments(data[argumentsField])
	return job
}
