package saltsim_test

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/saltsim"
)

// exchange is one request to a real master and its reply. Status 0 is no reply.
type exchange struct {
	Note, Account string
	Request       struct {
		Method, Path string
		Headers      map[string]string
		Body         any
	}
	Response struct {
		Status int
		Body   any
	}
}

func recording(t testing.TB, name string) []exchange {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name+".json"))
	if err != nil {
		t.Fatal(err)
	}
	var file struct{ Exchanges []exchange }
	if err := json.Unmarshal(data, &file); err != nil || len(file.Exchanges) == 0 {
		t.Fatalf("%s has no exchanges: %v", name, err)
	}
	return file.Exchanges
}

// scenario holds what happened off the wire before some exchanges of a recording.
type scenario map[int]func(*api)

func TestRecordingsReplay(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/*.json")
	if err != nil || len(files) != len(scenarios()) {
		t.Fatalf("%d recordings for %d scenarios: %v", len(files), len(scenarios()), err)
	}
	for name, steps := range scenarios() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := replay{api: startRecordedMaster(t), jids: map[string]string{}, tokens: map[string]string{}}
			for _, account := range []string{"admin", "console", "pingonly", "jobsonly", "argacl", "scoped"} {
				r.tokens[account] = r.login(account, "PASSWORD")
			}
			for i, e := range recording(t, name) {
				if step := steps[i]; step != nil {
					step(r.api)
				}
				r.play(i, e)
			}
		})
	}
}

type replay struct {
	*api
	// jids maps those that the real master chose to the simulator's.
	jids, tokens map[string]string
}

func (r *replay) play(i int, e exchange) {
	ctx := r.t.Context()
	if e.Response.Status == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
	}
	body, isText := e.Request.Body.(string)
	if !isText && e.Request.Body != nil {
		body = string(marshal(r.t, e.Request.Body))
	}
	request := r.request(ctx, e.Request.Method, r.translate(e.Request.Path), r.translate(body))
	request.Header = http.Header{}
	for name, value := range e.Request.Headers {
		request.Header.Set(name, strings.Replace(value, "TOKEN", r.tokens[e.Account], 1))
	}
	if e.Request.Headers["Transfer-Encoding"] == "chunked" {
		request.ContentLength = -1
	}
	status, text, err := r.do(request)
	if status != e.Response.Status {
		r.t.Errorf("exchange %d (%s): status %d, want %d: %v %s", i, e.Note, status, e.Response.Status, err, text)
		return
	}
	if status == 0 {
		return
	}
	var got, want any
	if page, isPage := e.Response.Body.(string); isPage {
		got, want = pageMessage.FindString(text), pageMessage.FindString(page)
	} else {
		got = unmarshal(r.t, text)
		r.learn(e, got)
		got, want = normalise("", got), normalise("", unmarshal(r.t, r.translate(string(marshal(r.t, e.Response.Body)))))
	}
	if want == "" || !reflect.DeepEqual(got, want) {
		r.t.Errorf("exchange %d (%s):\ngot  %s\nwant %s", i, e.Note, marshal(r.t, got), marshal(r.t, want))
	}
}

// learn notes the tokens and jids that the simulator made up.
func (r *replay) learn(e exchange, got any) {
	if e.Request.Path == "/login" {
		r.tokens[at(got, "return", 0, "user").(string)] = at(got, "return", 0, "token").(string)
	}
	if e.Request.Path != "/" || e.Request.Method != http.MethodPost {
		return
	}
	recorded := jidPattern.FindAllString(string(marshal(r.t, e.Response.Body)), -1)
	simulated := jidPattern.FindAllString(string(marshal(r.t, got)), -1)
	sent := string(marshal(r.t, e.Request.Body))
	for i, jid := range recorded[:min(len(recorded), len(simulated))] {
		if r.jids[jid] == "" && !strings.Contains(sent, jid) {
			r.jids[jid] = simulated[i]
		}
	}
}

func (r *replay) translate(text string) string {
	return jidPattern.ReplaceAllStringFunc(text, func(jid string) string {
		if ours, ok := r.jids[jid]; ok {
			return ours
		}
		return jid
	})
}

var (
	pageMessage = regexp.MustCompile(`(?s)<h2>.*</p>`)
	jidPattern  = regexp.MustCompile(`\b\d{20}\b`)
	// These vary from run to run. Each is reduced to its form.
	volatileText = []*regexp.Regexp{
		regexp.MustCompile(`\d{4}, \w{3} \d\d \d\d:\d\d:\d\d\.\d{6}`),
		regexp.MustCompile(`^(\d{4}-\d\d-\d\dT)?\d\d:\d\d:\d\d\.\d{6}$`),
		regexp.MustCompile(`^([0-9a-f]{2}:){31}[0-9a-f]{2}$`),
		regexp.MustCompile(`^([0-9a-f]{2}:){15}[0-9a-f]{2}$`),
		regexp.MustCompile(`(PID|pid) \d+`),
		regexp.MustCompile(`(?s)Additional info follows:.*`),
	}
	volatileKeys = []string{"token", "start", "expire", "duration", "pid", "last_upgrade_epoch"}
)

// normalise hides times, process ids, tokens, fingerprints and apt's own output.
func normalise(key string, value any) any {
	if slices.Contains(volatileKeys, key) && value != nil {
		return reflect.TypeOf(value).String()
	}
	switch v := value.(type) {
	case object:
		for name, member := range v {
			v[name] = normalise(name, member)
		}
	case []any:
		for i, element := range v {
			v[i] = normalise("", element)
		}
	case string:
		for _, pattern := range volatileText {
			v = pattern.ReplaceAllLiteralString(v, pattern.String())
		}
		return v
	}
	return value
}

func startRecordedMaster(t *testing.T) *api {
	t.Helper()
	acl := recording(t, "acl-minimal")
	perms := func(i int) []any { return at(acl[i].Response.Body, "return", 0, "perms").([]any) }
	options := saltsim.Options{Username: "admin", Password: "PASSWORD"}
	for name, rights := range map[string][]any{
		"console": perms(0), "jobsonly": perms(15), "argacl": perms(18), "scoped": perms(20), "pingonly": {"test.ping"}, "noperms": nil,
	} {
		options.Accounts = append(options.Accounts, saltsim.Account{Username: name, Password: "PASSWORD", Perms: rights})
	}
	return start(t, options, slices.Collect(maps.Values(recordedEstate()))...)
}
