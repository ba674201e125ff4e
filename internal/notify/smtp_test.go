package notify_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/notify/notifytest"
)

func (o office) wantFailure(draft notify.Draft, says string) {
	o.t.Helper()
	draft.Name = fmt.Sprint(len(o.recent()))
	if err := o.Test(o.t.Context(), o.admin, o.add(draft).ID); err == nil || !strings.Contains(err.Error(), says) {
		o.t.Errorf("got %v, want a failure that says %q", err, says)
	}
}

func TestThePlainestWayToSignInIsChosen(t *testing.T) {
	t.Parallel()
	o := openOffice(t, time.Hour)
	for _, c := range []struct {
		offered string
		chosen  notify.Auth
		want    string
	}{{"CRAM-MD5 NTLM SCRAM-SHA-256 LOGIN PLAIN", "", "PLAIN"}, {"GSSAPI NTLM LOGIN XOAUTH2", "", "LOGIN"}, {"PLAIN LOGIN", "login", "LOGIN"}} {
		for _, security := range []notify.Security{notify.StartTLS, notify.ImplicitTLS} {
			draft, letters := serveMail(t, security, strings.Fields(c.offered)...)
			draft.Name, draft.Settings.Auth = c.offered+string(security), c.chosen
			apptest.Must(t, o.Test(t.Context(), o.admin, o.add(draft).ID))
			if got := letters.all()[0]; got.mechanism != c.want || !got.encrypted {
				t.Errorf("of %s over %s it chose %+v", c.offered, security, got)
			}
		}
	}
	draft, _ := serveMail(t, notify.StartTLS, "GSSAPI", "XOAUTH2")
	o.wantFailure(draft, "offers only GSSAPI, XOAUTH2")
}

func TestOAuthSignsInWithTheClientsToken(t *testing.T) {
	t.Parallel()
	const clientSecret = "client secret~1"
	o, elsewhere := openOffice(t, time.Hour), receive(t, http.StatusOK)
	tokens := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch form := r.PostFormValue; {
		case r.URL.Path == "/moved":
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		case form("grant_type") != "client_credentials" || form("client_id") != "app" || form("client_secret") != clientSecret:
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = fmt.Fprintf(w, `{"error": "invalid_client", "error_description": "%s is not the secret."}`, form("client_secret"))
		case form("scope") == "https://outlook.office365.com/.default":
			_, _ = fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 3599}`, mailToken)
		default:
			_, _ = fmt.Fprint(w, `{"access_token": "token-for-another-scope", "token_type": "Bearer"}`)
		}
	}))
	t.Cleanup(tokens.Close)
	draft, letters := serveMail(t, notify.StartTLS, "LOGIN", "XOAUTH2")
	draft.Settings.Auth, draft.Settings.TokenURL, draft.Settings.ClientID, draft.Secrets = notify.XOAuth2, tokens.URL, "app", notify.Secrets{ClientSecret: clientSecret}
	saved := o.add(draft)
	apptest.Must(t, second(o.Update(t.Context(), o.admin, notify.Draft{Destination: saved})))
	apptest.Must(t, o.Test(t.Context(), o.admin, saved.ID))
	if got := letters.all(); len(got) != 1 || got[0].mechanism != "XOAUTH2" || !got[0].signedIn {
		t.Errorf("got %+v", got)
	}
	saved.Settings.TokenURL += "/another"
	if err := second(o.Update(t.Context(), o.admin, notify.Draft{Destination: saved})); err == nil || !strings.Contains(err.Error(), "Give the client secret") {
		t.Errorf("the stored secret would go to another address: %v", err)
	}
	for says, spoil := range map[string]func(*notify.Draft){
		"(invalid_client). Check the client id, its secret and the scope. [secret] is not the secret": func(d *notify.Draft) { d.Secrets.ClientSecret = "an-old-one" },
		"refused the sign-in as saltern (535 5.0.0 wrong token [secret])":                             func(d *notify.Draft) { d.Settings.Scope = "another" },
		"answered 307 Temporary Redirect":                                                             func(d *notify.Draft) { d.Settings.TokenURL += "/moved" },
		"no token could be had, as the certificate":                                                   func(d *notify.Draft) { d.Settings.CA = "" },
	} {
		spoilt := draft
		spoil(&spoilt)
		o.wantFailure(spoilt, says)
	}
	if len(elsewhere.all()) > 0 || len(letters.all()) != 1 {
		t.Errorf("%d redirects were followed, and %d letters sent", len(elsewhere.all()), len(letters.all()))
	}
}

func TestTheGreetingIsAFullName(t *testing.T) {
	t.Parallel()
	o := openOffice(t, time.Hour)
	draft, letters := serveMail(t, notify.Plain)
	draft.Settings.From = "Saltern <saltern@sender.example.org>"
	for i, c := range []struct{ public, setting, want string }{
		{"patch.example.com:8443", "", "patch.example.com"}, {"", "", "sender.example.org"}, {"vm", "", "sender.example.org"},
		{"192.0.2.7", "", "sender.example.org"}, {"patch.example.com", " relay-knows-me.example.net ", "relay-knows-me.example.net"},
	} {
		if o.PublicURL = nil; c.public != "" {
			o.PublicURL = &url.URL{Scheme: "https", Host: c.public}
		}
		draft.Name, draft.Settings.Greeting = fmt.Sprint(i), c.setting
		apptest.Must(t, o.Test(t.Context(), o.admin, o.add(draft).ID))
		if got := letters.all()[i].greeting; got != c.want {
			t.Errorf("%+v: greeted as %q", c, got)
		}
	}
}

func TestAServerThatCannotBeReachedIsExplained(t *testing.T) {
	t.Parallel()
	o := openOffice(t, time.Hour)
	plain, _ := serveMail(t, notify.StartTLS)
	plain.Settings.Security = notify.ImplicitTLS
	o.wantFailure(plain, "does not speak TLS from the start. Choose STARTTLS")
	plain.Settings.Security, plain.Settings.Host = notify.StartTLS, "localhost"
	o.wantFailure(plain, "was refused: certificate is valid for")

	// It takes connections, as the kernel does for it, and says nothing.
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	apptest.Must(t, err)
	t.Cleanup(func() { _ = silent.Close() })
	o.TestTimeout = time.Second
	plain.Settings.Host, plain.Settings.Port = "127.0.0.1", silent.Addr().(*net.TCPAddr).Port
	o.wantFailure(plain, "sent no greeting in time. If that port speaks TLS from the start")
	hook := receive(t, http.StatusOK).draft("", notify.Webhook)
	hook.Secrets.URL = "https://" + silent.Addr().String() + urlToken
	o.wantFailure(hook, "did not answer in time")
	began := time.Now()
	receipt := o.Mail(t.Context(), o.add(plain).ID, notify.Letter{To: []string{"a@example.com"}, Awaited: true})
	if !receipt.Repeatable || !strings.Contains(receipt.Problem, "no greeting") || time.Since(began) > time.Minute {
		t.Errorf("after %s, a letter ended in %+v", time.Since(began), receipt)
	}
}

func TestOneRefusedAddressCostsTheOthersNothing(t *testing.T) {
	t.Parallel()
	o, sink := openOffice(t, time.Hour), notifytest.NewSink(t)
	sink.Refuse("gone@example.com", 550)
	sink.Settings.To = []string{"ops@example.com, gone@example.com"}
	saved := o.add(notify.Draft{Destination: notify.Destination{Name: "Ops", Channel: notify.Mail, Kinds: notify.Kinds(), Settings: sink.Settings}})
	o.send(notify.Message{Kind: notify.Paused, Title: "Paused"})
	apptest.Eventually(t, "an attempt", func() bool { return o.recent()[0].Attempts == 1 })
	if d := o.recent()[0]; d.State() != notify.Waiting || !strings.HasPrefix(d.Error, "it went to 1 recipient, but 127.0.0.1 refused gone@example.com (550") {
		t.Errorf("got %+v", d)
	}
	saved.Settings.To = []string{"Ops <OPS@example.com>", "new@example.com"}
	apptest.Must(t, second(o.Update(t.Context(), o.admin, notify.Draft{Destination: saved})))
	if d, got := o.settled()[0], sink.Recipients(); d.State() != notify.Delivered || !slices.Equal(got, []string{"ops@example.com", "new@example.com"}) {
		t.Errorf("%+v went to %v", d, got)
	}
}

func TestRecipientsAreReadAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]string{
		"a@x, b@x":           "a@x|b@x",
		" a@x;b@x ;\r\nc@x,": "a@x|b@x|c@x",
		"a@x b@x\tc@x":       "a@x|b@x|c@x",
		`"Doe, Jo" <jo@x>; Zoë Li <zoe@x>, JO@x`: `"Doe, Jo" <jo@x>|Zoë Li <zoe@x>`,
		"a@x (ops, nights), b@x":                 "a@x (ops, nights)|b@x",
		"a@x, b":                                 `"b" is not a mail address.`,
		"Doe, Jo <jo@x>":                         `"Doe" is not a mail address.`,
		" , ":                                    "Give from 1 to 50 recipients.",
	} {
		recipients, err := notify.ParseRecipients([]string{typed})
		got := strings.Join(recipients, "|")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q is read as %s, want %s", typed, got, want)
		}
	}
}

// stalling serves one client, and falls silent at the line that starts with word. It hangs up then if told to.
func stalling(t *testing.T, word string, hangUp bool) notify.Draft {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	apptest.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer func() { _ = conn.Close() }()
		_, _ = fmt.Fprint(conn, "220 ready\r\n")
		for lines, inBody := bufio.NewScanner(conn), false; lines.Scan() && !strings.HasPrefix(lines.Text(), word); {
			if lines.Text() == "DATA" {
				_, _ = fmt.Fprint(conn, "354 go on\r\n")
				inBody = true
			} else if !inBody {
				_, _ = fmt.Fprint(conn, "250 ok\r\n")
			}
		}
		if !hangUp {
			_, _ = io.Copy(io.Discard, conn)
		}
	}()
	return notify.Draft{Destination: notify.Destination{Name: word, Channel: notify.Mail, Settings: notify.Settings{Host: "127.0.0.1",
		Port: listener.Addr().(*net.TCPAddr).Port, Security: notify.Plain, From: "saltern@example.com", To: []string{"ops@example.com"}}}}
}

func TestOnlyALetterThatCannotHaveArrivedMayBeRepeated(t *testing.T) {
	t.Parallel()
	o, letter := openOffice(t, time.Hour), notify.Letter{To: []string{"a@example.com"}}
	if got := o.Mail(t.Context(), o.add(stalling(t, ".", true)).ID, letter); got.Repeatable || got.Reached != nil || !strings.Contains(got.Problem, "may or may not have gone out") {
		t.Errorf("without an answer to the message: %+v", got)
	}
	o.TestTimeout, letter.Awaited = time.Second, true
	began := time.Now()
	if got := o.Mail(t.Context(), o.add(stalling(t, "RCPT", false)).ID, letter); !got.Repeatable || !strings.Contains(got.Problem, "in time") || time.Since(began) > time.Minute {
		t.Errorf("after %s without an answer to a recipient: %+v", time.Since(began), got)
	}
}
