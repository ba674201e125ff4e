// Package changechecktest is a change management system for tests.
package changechecktest

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/saltern/saltern/internal/changecheck"
)

// The account that a Desk lets in.
const (
	Username = "saltern"
	Secret   = "hunter2-of-the-desk"
)

// Desk answers over HTTPS in the shapes of ServiceNow's Table API and of Jira's issues.
type Desk struct {
	*httptest.Server
	states sync.Map
	// Calls counts the requests. Before, if set, sees each first, and reports whether it has answered.
	Calls  atomic.Int64
	Before atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

// NewDesk starts one that knows no change.
func NewDesk(t testing.TB) *Desk {
	d := &Desk{}
	d.Server = httptest.NewUnstartedServer(http.HandlerFunc(d.answer))
	d.Config.ErrorLog = log.New(io.Discard, "", 0)
	d.StartTLS()
	t.Cleanup(d.Close)
	return d
}

// Set gives a change its state.
func (d *Desk) Set(reference, state string) { d.states.Store(reference, state) }

// Intercept sets Before.
func (d *Desk) Intercept(answer func(http.ResponseWriter, *http.Request) bool) {
	d.Before.Store(&answer)
}

// CA is its certificate, in PEM.
func (d *Desk) CA() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: d.Certificate().Raw}))
}

// Draft is a check that accepts the changes whose state is Approved.
func (d *Desk) Draft() changecheck.Draft {
	return changecheck.Draft{Secret: Secret, Settings: changecheck.Settings{Enabled: true, URL: d.URL + "/rest/api/3/issue/{reference}?fields=status",
		Username: Username, CA: d.CA(), Conditions: []changecheck.Condition{{Field: "fields.status.name", Values: []string{"Approved"}}}}}
}

func (d *Desk) answer(w http.ResponseWriter, r *http.Request) {
	d.Calls.Add(1)
	if before := d.Before.Load(); before != nil && (*before)(w, r) {
		return
	}
	type object = map[string]any
	username, secret, _ := r.BasicAuth()
	key, isIssue := strings.CutPrefix(r.URL.Path, "/rest/api/3/issue/")
	if !isIssue {
		key = r.URL.Query().Get("number")
	}
	switch state, known := d.states.Load(key); {
	case username != Username || secret != Secret:
		w.WriteHeader(http.StatusUnauthorized)
	case isIssue && known:
		_ = json.NewEncoder(w).Encode(object{"key": key, "fields": object{"status": object{"name": state}}})
	case r.URL.Path != "/api/now/table/change_request":
		w.WriteHeader(http.StatusNotFound)
	case known:
		_ = json.NewEncoder(w).Encode(object{"result": []object{{"number": key, "state": state}}})
	default:
		_ = json.NewEncoder(w).Encode(object{"result": []object{}})
	}
}
