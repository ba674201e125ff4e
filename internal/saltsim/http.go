package saltsim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxBodyBytes is rest_cherrypy's default max_request_body_size.
const maxBodyBytes = 1 << 20

type request struct {
	*http.Request
	lowstates []object
	session   *session
}

// reply is an HTML page if it has a message, and otherwise value as JSON.
type reply struct {
	status  int
	message string
	value   any
	header  http.Header
}

func page(status int, message string) reply { return reply{status: status, message: message} }

func plain(value any) reply { return reply{status: http.StatusOK, value: value} }

func returned(values ...any) reply { return plain(object{"return": values}) }

func (r reply) failed() bool { return r.status != http.StatusOK }

func unexpectedError() reply {
	return reply{status: http.StatusInternalServerError, value: object{"status": 500, "return": "An unexpected error occurred"}}
}

func noSession() reply {
	return page(http.StatusUnauthorized, "No permission -- see authorization schemes")
}

func (m *Master) serveHTTP(w http.ResponseWriter, httpRequest *http.Request) {
	started := time.Now()
	r := &request{Request: httpRequest}
	defer func() {
		m.options.Logger.Debug("simulated salt-api request", "method", r.Method, "path", r.URL.Path, "duration", time.Since(started))
	}()
	problem := r.readBody(w)
	fault := m.admit(r)
	if fault != nil && fault.Delay > 0 {
		time.Sleep(fault.Delay)
		fault = nil
	}
	if fault != nil && !fault.AfterRunning {
		m.sendFault(w, r, fault, nil)
		return
	}
	if r.Method == http.MethodGet && r.URL.Path == "/events" && r.session != nil {
		m.streamEvents(w, r)
		return
	}
	header, body, status := m.route(r, problem).render()
	if fault != nil {
		m.sendFault(w, r, fault, body)
		return
	}
	m.send(w, header, body, status)
}

// admit counts a request, finds its session and takes the fault meant for it.
func (m *Master) admit(r *request) *Fault {
	token := r.Header.Get("X-Auth-Token")
	if cookie, err := r.Cookie("session_id"); token == "" && err == nil {
		token = cookie.Value
	}
	if token == "" && r.URL.Path == "/events" {
		token = r.URL.Query().Get("token")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stats.Requests++
	r.session = m.sessions[token]
	return m.takeFault(r)
}

func (m *Master) route(r *request, bodyProblem reply) reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	resource, id, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	route := r.Method + " /" + resource
	accept := r.Header.Get("Accept")
	switch {
	case accept != "" && !strings.Contains(accept, "application/json") && !strings.Contains(accept, "*/*") && resource != "events":
		return page(http.StatusNotAcceptable, "Your client sent this Accept header: "+accept+
			". But this resource only emits these media types: application/json, application/x-yaml.")
	case bodyProblem.failed():
		return bodyProblem
	case route == "GET /":
		return plain(object{"return": "Welcome", "clients": knownClients()})
	case route == "POST /login":
		return m.login(r)
	case !slices.Contains([]string{"POST /", "POST /logout", "GET /jobs", "GET /keys", "GET /minions", "GET /events"}, route):
		return page(http.StatusNotFound, fmt.Sprintf("The path '%s' was not found.", r.URL.Path))
	case r.session == nil && resource == "keys":
		return page(http.StatusUnauthorized, "No authentication credentials given")
	case r.session == nil:
		return noSession()
	}
	switch resource {
	case "logout":
		delete(m.sessions, r.session.token)
		m.stats.Logouts++
		return plain(object{"return": "Your token has been cleared"})
	case "jobs":
		return m.getJobs(r, id)
	case "keys":
		return m.getKeys(r, id)
	case "minions":
		if id == "" {
			id = "*"
		}
		r.lowstates = []object{{"client": "local", "tgt": id, "fun": "grains.items"}}
	}
	// Earlier lowstates have run by the time a later one is refused.
	values := []any{}
	for _, low := range r.lowstates {
		answer := m.runLowstate(r, low)
		if answer.failed() {
			return answer
		}
		values = append(values, answer.value)
	}
	return returned(values...)
}

func knownClients() []string {
	return []string{"local", "local_async", "local_batch", "local_subset", "runner", "runner_async", "ssh", "wheel", "wheel_async"}
}

func (m *Master) runLowstate(r *request, low object) reply {
	client := text(low["client"])
	switch {
	case !slices.Contains(knownClients(), client):
		return page(http.StatusBadRequest, fmt.Sprintf("Invalid client specified: '%s'", client))
	case !slices.Contains(m.options.Clients, client):
		return page(http.StatusBadRequest,
			fmt.Sprintf("Client disabled: '%s'. Add to 'netapi_enable_clients' master config option to enable.", client))
	}
	if _, compound := low["fun"].([]any); compound {
		return page(http.StatusNotImplemented, "The simulator does not run compound commands.")
	}
	switch client {
	case "local", "local_async":
		return m.runLocal(r, client, low)
	case "runner", "runner_async", "wheel", "wheel_async":
		return m.runOnMaster(r, client, low)
	}
	return page(http.StatusNotImplemented, fmt.Sprintf("The simulator does not run the client '%s'.", client))
}

func (r *request) readBody(w http.ResponseWriter) reply {
	if r.Method != http.MethodPost {
		return plain(nil)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	notAList := page(http.StatusBadRequest, "Lowstates must be a list")
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	switch {
	case err != nil:
		return page(http.StatusRequestEntityTooLarge, "The entity sent with the request exceeds the maximum allowed bytes.")
	case r.URL.Path == "/logout":
		return plain(nil)
	case len(r.TransferEncoding) > 0 || len(body) == 0:
		// rest_cherrypy reads no body that lacks a Content-Length.
		return notAList
	case mediaType == "application/x-www-form-urlencoded":
		r.lowstates = []object{formLowstate(body)}
		return plain(nil)
	case mediaType != "application/json":
		return page(http.StatusNotAcceptable, "Content type not supported")
	}
	var document any
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if !json.Valid(body) || decoder.Decode(&document) != nil {
		return page(http.StatusBadRequest, "Invalid JSON document")
	}
	elements, isList := document.([]any)
	if !isList {
		elements = []any{document}
	}
	for _, element := range elements {
		low, ok := element.(object)
		if !ok {
			return notAList
		}
		r.lowstates = append(r.lowstates, low)
	}
	return plain(nil)
}

func formLowstate(body []byte) object {
	form, _ := url.ParseQuery(string(body))
	low := object{}
	for name, values := range form {
		if len(values) == 1 {
			low[name] = values[0]
			continue
		}
		elements := make([]any, len(values))
		for i, value := range values {
			elements[i] = value
		}
		low[name] = elements
	}
	return low
}

func (r reply) render() (http.Header, []byte, int) {
	header := http.Header{"Content-Type": {"application/json"}}
	maps.Copy(header, r.header)
	var body bytes.Buffer
	if r.message == "" {
		encode(&body, r.value)
	} else {
		header.Set("Content-Type", "text/html;charset=utf-8")
		escaped := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(r.message)
		fmt.Fprintf(&body, errorPage, r.status, http.StatusText(r.status), escaped)
	}
	return header, body.Bytes(), r.status
}

func (m *Master) send(w http.ResponseWriter, header http.Header, body []byte, status int) {
	m.mu.Lock()
	m.stats.BytesSent += int64(len(body))
	m.mu.Unlock()
	maps.Copy(w.Header(), header)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// errorPage has the outline of CherryPy's, in which the message comes only
// after a long head.
const errorPage = `<!DOCTYPE html PUBLIC
"-//W3C//DTD XHTML 1.0 Transitional//EN"
"http://www.w3.org/TR/xhtml1/DTD/xhtml1-transitional.dtd">
<html>
<head>
    <meta http-equiv="Content-Type" content="text/html; charset=utf-8"></meta>
    <title>%[1]d %[2]s</title>
    <style type="text/css">
    #powered_by { margin-top: 20px; }
    </style>
</head>
    <body>
        <h2>%[1]d %[2]s</h2>
        <p>%[3]s</p>
        <pre id="traceback"></pre>
    <div id="powered_by">Simulated salt-api</div>
    </body>
</html>
`
