package saltsim_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/saltsim"
)

type object = map[string]any

// api is a bare salt-api client, signed in to a master of its own.
type api struct {
	*saltsim.Master
	t      testing.TB
	client *http.Client
	token  string
	// skew is added to the master's clock.
	skew *atomic.Int64
}

func start(t testing.TB, options saltsim.Options, minions ...saltsim.Minion) *api {
	t.Helper()
	skew := new(atomic.Int64)
	options.Now = func() time.Time { return time.Now().Add(time.Duration(skew.Load())) }
	master, err := saltsim.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(master.Close)
	master.Add(minions...)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(master.CAPEM())
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}
	a := &api{Master: master, t: t, client: &http.Client{Transport: transport, Timeout: time.Minute}, skew: skew}
	a.token = a.login(master.Username(), master.Password())
	return a
}

func (a *api) advance(d time.Duration) { a.skew.Add(int64(d)) }

func (a *api) restartAPI() {
	a.t.Helper()
	if err := a.RestartAPI(); err != nil {
		a.t.Fatal(err)
	}
	a.client.CloseIdleConnections()
}

func (a *api) login(username, password string) string {
	a.t.Helper()
	return at(a.ok("POST", "/login", object{"username": username, "password": password, "eauth": "file"}), "return", 0, "token").(string)
}

// request sends a string as it is, and anything else as JSON.
func (a *api) request(ctx context.Context, method, path string, body any) *http.Request {
	a.t.Helper()
	var reader io.Reader
	if text, ok := body.(string); ok {
		reader = strings.NewReader(text)
	} else if body != nil {
		reader = bytes.NewReader(marshal(a.t, body))
	}
	request, err := http.NewRequestWithContext(ctx, method, a.URL()+path, reader)
	if err != nil {
		a.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Auth-Token", a.token)
	return request
}

func (a *api) do(request *http.Request) (int, string, error) {
	response, err := a.client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return response.StatusCode, string(body), err
}

func (a *api) post(body any) (int, string, error) {
	return a.do(a.request(a.t.Context(), "POST", "/", body))
}

func (a *api) ok(method, path string, body any) any {
	a.t.Helper()
	status, text, err := a.do(a.request(a.t.Context(), method, path, body))
	if err != nil || status != http.StatusOK {
		a.t.Fatalf("%s %s: status %d, error %v, body %s", method, path, status, err, text)
	}
	return unmarshal(a.t, text)
}

func (a *api) run(low object) any {
	a.t.Helper()
	return at(a.ok("POST", "/", low), "return", 0)
}

func lowstate(client, id, function string, kwarg object, args ...any) object {
	return object{"client": client, "tgt": []string{id}, "tgt_type": "list", "fun": function, "arg": args, "kwarg": kwarg}
}

// call runs a function on one minion and returns its answer.
func (a *api) call(id, function string, kwarg object, args ...any) any {
	a.t.Helper()
	return at(a.run(lowstate("local", id, function, kwarg, args...)), id)
}

func (a *api) submit(id, sls string, kwarg object) (jid string) {
	a.t.Helper()
	return at(a.run(lowstate("local_async", id, "state.apply", kwarg, sls)), "jid").(string)
}

func (a *api) result(jid, id string) any {
	a.t.Helper()
	return at(a.ok("GET", "/jobs/"+jid, nil), "info", 0, "Result", id)
}

// state applies an SLS and returns its only state.
func (a *api) state(id, sls string, kwarg object) object {
	a.t.Helper()
	answer := a.call(id, "state.apply", kwarg, sls)
	if states, _ := answer.(object); len(states) == 1 {
		for _, state := range states {
			return state.(object)
		}
	}
	a.t.Fatalf("%s on %s: want one state, got %v", sls, id, answer)
	return nil
}

func (a *api) minion(id string) *saltsim.Minion {
	minion, _ := a.Minion(id)
	return &minion
}

// at follows keys and indexes, giving nil for a missing key.
func at(value any, path ...any) any {
	for _, step := range path {
		if index, ok := step.(int); ok {
			value = value.([]any)[index]
		} else {
			parent, _ := value.(object)
			value = parent[step.(string)]
		}
	}
	return value
}

func marshal(t testing.TB, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func unmarshal(t testing.TB, text string) any {
	t.Helper()
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

// same compares a value with the JSON that it should be.
func same(t testing.TB, got any, want string) {
	t.Helper()
	if text := string(marshal(t, got)); !reflect.DeepEqual(unmarshal(t, text), unmarshal(t, want)) {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
