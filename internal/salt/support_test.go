package salt

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/saltsim"
)

const (
	testPassword = "correct-horse-battery"
	testJID      = "20260102030405000001"
	patience     = time.Minute
)

// clock stands still until it is moved.
type clock struct{ elapsed atomic.Int64 }

func (c *clock) now() time.Time {
	return time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC).Add(time.Duration(c.elapsed.Load()))
}

func (c *clock) advance(d time.Duration) { c.elapsed.Add(int64(d)) }

func connect(t *testing.T, url string, ca []byte, changes ...func(*Config)) *Master {
	t.Helper()
	config := Config{
		URL: url, Username: "saltern", CAFile: writeFile(t, string(ca)), AllowRaw: true,
		Password:       func(context.Context) (string, error) { return testPassword, nil },
		InitialBackOff: time.Millisecond, MaxBackOff: 5 * time.Millisecond, JobPollInterval: time.Millisecond,
	}
	for _, change := range changes {
		change(&config)
	}
	master := must(NewMaster(config))(t)
	t.Cleanup(func() { _ = master.Close(context.Background()) })
	return master
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// simulate starts a master under the generated ACL, unless options say otherwise, with the minions web1 and web2.
func simulate(t *testing.T, options saltsim.Options, changes ...func(*Config)) (*saltsim.Master, *Master) {
	t.Helper()
	options.Password = testPassword
	if options.Perms == nil && options.Clients == nil {
		options.MasterConfig = ExternalAuth("file", "saltern", Config{})
	}
	sim := must(saltsim.Start(options))(t)
	t.Cleanup(sim.Close)
	for _, id := range []string{"web1", "web2"} {
		sim.Add(saltsim.Minion{ID: id, Synced: true, Packages: []saltsim.Package{{Name: "curl", Installed: "1.9", Candidate: "1.10"}}})
	}
	return sim, connect(t, sim.URL(), sim.CAPEM(), changes...)
}

// stub is a salt-api that logs anyone in, unless login is set, and leaves the rest to its handler.
type stub struct {
	url   string
	ca    []byte
	login atomic.Pointer[http.HandlerFunc]

	mu     sync.Mutex
	logins int
	calls  []sentCall
}

type sentCall struct {
	*http.Request
	body string
}

func serve(t *testing.T, handler http.HandlerFunc, changes ...func(*Config)) (*stub, *Master) {
	t.Helper()
	s := &stub{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		switch {
		case strings.HasSuffix(r.URL.Path, loginPath):
			s.serveLogin(w, r)
		case !strings.HasSuffix(r.URL.Path, logoutPath):
			s.mu.Lock()
			s.calls = append(s.calls, sentCall{r, string(body)})
			s.mu.Unlock()
			handler(w, r)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	s.url, s.ca = server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return s, connect(t, s.url, s.ca, changes...)
}

func (s *stub) serveLogin(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.logins++
	n := s.logins
	s.mu.Unlock()
	if login := s.login.Load(); login != nil {
		(*login)(w, r)
		return
	}
	_, _ = fmt.Fprintf(w, `{"return":[{"token":"secret-token-%d","start":1000,"expire":4600,"perms":[".*"]}]}`, n)
}

func (s *stub) onLogin(handler http.HandlerFunc) { s.login.Store(&handler) }

func (s *stub) sent() []sentCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls
}

// traffic returns the number of logins and of other requests.
func (s *stub) traffic() [2]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return [2]int{s.logins, len(s.calls)}
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func returning(value string) http.HandlerFunc { return answer(200, `{"return":[`+value+`]}`) }

// inTurn repeats its last handler.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	var n atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) { handlers[min(int(n.Add(1)), len(handlers))-1](w, r) }
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// recorded replays one of a real master's replies.
func recorded(t *testing.T, name string) http.HandlerFunc {
	t.Helper()
	var replies map[string]struct {
		Status int
		Body   json.RawMessage
	}
	if err := json.Unmarshal(must(os.ReadFile("testdata/replies.json"))(t), &replies); err != nil || replies[name].Status == 0 {
		t.Fatalf("no recording %s: %v", name, err)
	}
	if page, isPage := decodeString(replies[name].Body); isPage {
		return answer(replies[name].Status, page)
	}
	return answer(replies[name].Status, string(replies[name].Body))
}

func replay(t *testing.T, names ...string) *Master {
	t.Helper()
	var handlers []http.HandlerFunc
	for _, name := range names {
		handlers = append(handlers, recorded(t, name))
	}
	_, master := serve(t, inTurn(handlers...))
	return master
}

func local(function string, args ...any) callformat.Call {
	return callformat.Call{Client: callformat.Local, Target: callformat.Target{Type: "glob", Expression: "*"}, Function: function, Args: args}
}

func onMaster(client callformat.Client, function string, args ...any) callformat.Call {
	return callformat.Call{Client: client, Function: function, Args: args}
}

func with(call callformat.Call, name string, value any) callformat.Call {
	if call.Kwargs == nil {
		call.Kwargs = map[string]any{}
	}
	call.Kwargs[name] = value
	return call
}

func web1() []string { return []string{"web1"} }

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func errOf[T any](_ T, err error) error { return err }

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// failsAs checks an error's kind, whether it may have reached Salt, and a part of its message.
func failsAs(t *testing.T, err error, kind ErrorKind, reached bool, says string) {
	t.Helper()
	if KindOf(err) != kind || MayHaveReached(err) != reached || !strings.Contains(err.Error(), says) {
		t.Errorf("got %s, reached %t: %v\nwant %s, reached %t: …%s…", KindOf(err), MayHaveReached(err), err, kind, reached, says)
	}
}

func kindOf(f *Failure) FailureKind {
	if f == nil {
		return ""
	}
	return f.Kind
}

func eventually(t *testing.T, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting")
		}
	}
}

// passwordFile is a Config.Password that reads path at each login.
func passwordFile(path string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) {
		content, err := os.ReadFile(path)
		return strings.TrimRight(string(content), "\r\n"), err
	}
}
