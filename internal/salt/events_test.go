package salt

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/saltsim"
)

// listen follows the stream. Its result waits for the next event of a kind, or of any kind given "".
func listen(t *testing.T, m *Master) func(EventKind) Event {
	events := make(chan Event)
	var listening sync.WaitGroup
	listening.Go(func() {
		m.Read().Events(t.Context(), func(event Event) {
			select {
			case events <- event:
			case <-t.Context().Done():
			}
		})
	})
	t.Cleanup(listening.Wait)
	return func(kind EventKind) Event {
		t.Helper()
		for deadline := time.After(patience); ; {
			select {
			case event := <-events:
				if kind == "" || event.Kind == kind {
					return event
				}
			case <-deadline:
				t.Fatalf("no %s event", kind)
			}
		}
	}
}

// eventsOf returns what one connection that carries stream yields.
func eventsOf(t *testing.T, stream string) []Event {
	_, m := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream;charset=utf-8")
		_, _ = io.WriteString(w, stream)
	}, func(c *Config) { c.MaxReplyBytes = 200 << 10 })
	next := listen(t, m)
	equal(t, next("").Kind, EventConnected)
	var events []Event
	for event := next(""); event.Kind != EventDisconnected; event = next("") {
		events = append(events, event)
	}
	return events
}

func TestRecordedEvents(t *testing.T) {
	t.Parallel()
	events := eventsOf(t, string(must(os.ReadFile("testdata/events.txt"))(t)))
	var got []string
	for _, event := range events {
		got = append(got, strings.Join(strings.Fields(fmt.Sprint(event.Kind, " ", event.Minion, " ", event.Action, " ", event.Job.Function)), " "))
		if text := fmt.Sprintf("%+v %s", event, event.Return.Value); prose.ContainsAny(text, "TOKEN", "MASTER_ROOT_KEY", "PUBLIC KEY") || event.Time.IsZero() {
			t.Errorf("bad event %s", text)
		}
	}
	equal(t, got, []string{
		"auth new01 pend", "master_job wheel.key.accept_dict", "key new01 accept", "job_new state.apply", "grains web01", "job_return web01 state.apply",
		"master_job runner.jobs.list_job", "auth old01 accept", "grains old01", "minion_start old01", "auth rej01 reject", "auth web02 denied",
		"master_job wheel.key.reject_dict", "key new01 reject", "master_job wheel.key.delete_dict", "key new01 delete",
	})
	equal(t, []any{events[3].Job.IsDryRun(), events[3].Job.Minions, events[5].Job.JID}, []any{true, []string{"web01"}, "20261225104826311387"})
	equal(t, DecodeStateRun(events[5].Return).Failure, nil)
}

func TestKeyEventsReadAlikeOnEveryRelease(t *testing.T) {
	t.Parallel()
	for act, want := range map[string]string{"accepted": "accept", "rejected": "reject", "delete": "delete"} {
		equal(t, eventsOf(t, `data: {"tag":"salt/key","data":{"act":"`+act+`","id":"web1"}}`+"\n\n")[0].Action, want)
	}
}

func TestForgedBrokenAndHugeEventsAreSkipped(t *testing.T) {
	t.Parallel()
	key := func(id string) string { return `data: {"tag":"salt/key","data":{"act":"accept","id":"` + id + `"}}` }
	long := strings.Repeat("x", 100<<10)
	events := eventsOf(t, strings.Join([]string{
		`data: {"tag":"salt/job/1/ret/web1","data":{"jid":"1","id":"web2","return":true}}`,
		`data: {"tag":"salt/job/1/ret/web1","data":{"jid":"1","id":"web1","cmd":"_minion_event"}}`,
		`data: {"tag":"salt/minion/web1/start","data":{"id":"web2"}}`,
		`data: {"tag":"salt/job/1/error","data":{"jid":"1","id":"web1"}}`,
		`data: {"tag":"salt/key"`, key(long + long + long), key(long) + "\r", key("cut off before its line ended"),
	}, "\n\n"))
	if len(events) != 2 || events[0].Kind != EventSkipped || events[1].Minion != long {
		t.Errorf("got %d events, want only word of the huge one, and the long one", len(events))
	}
}

func TestTheStreamReconnectsAfterARestart(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{})
	next := listen(t, m)
	next(EventConnected)
	sim.StopAPI()
	equal(t, KindOf(next(EventDisconnected).Err), Unreachable)
	equal(t, sim.StartAPI(), nil)
	next(EventConnected)
	must(m.Read().Submit(t.Context(), testJID, local("test.ping")))(t)
	equal(t, next(EventJobNew).Job.JID, testJID)
	equal(t, string(next(EventJobReturn).Return.Value), "true")
}

func TestClosingTheMasterEndsTheStream(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{})
	m.Read().Events(t.Context(), func(Event) { equal(t, m.Close(t.Context()), nil) })
	eventually(t, func() bool { return sim.Stats().EventStreams == 0 })
}

func TestAPageIsNoEventStream(t *testing.T) {
	t.Parallel()
	_, m := serve(t, answer(200, "<html></html>"))
	failsAs(t, m.Read().CheckEvents(t.Context()), BadReply, true, "not an event stream")
}
