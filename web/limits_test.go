package web_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

// withholdBody announces a body that it never sends, and returns the answer.
func withholdBody(t *testing.T, site *webtest.Site, request, token string, length int) (int, string) {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(site.URL, "http://"))
	apptest.Must(t, err)
	defer func() { _ = conn.Close() }()
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: saltern\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", request, token, length)
	apptest.Must(t, err)
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	apptest.Must(t, err)
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(reply.Body)
	apptest.Must(t, err)
	return reply.StatusCode, string(body)
}

func TestBodiesOverALimitAreRefusedUnread(t *testing.T) {
	t.Parallel()
	site := webtest.Serve(t, apptest.Start(t, apptest.Options{Stopped: true}).Console, web.Options{})
	admin := site.As(t, "admin")
	token := admin.NewToken()
	for _, limit := range []struct {
		path, size string
		bytes      int
	}{{"/login", "32 KiB", 32 << 10}, {"/api/auth/login", "32 KiB", 32 << 10}, {"/api/rollouts", "4 MiB", 4 << 20},
		{"/api/onboardings", "16 MiB", 16 << 20}, {"/keys/onboarding", "16 MiB", 16 << 20}} {
		if status, body := withholdBody(t, site, "POST "+limit.path, token, limit.bytes+1); status != http.StatusRequestEntityTooLarge || !strings.Contains(body, limit.size) {
			t.Errorf("%s: status %d, want a refusal that names %s", limit.path, status, limit.size)
		}
	}
	// Hiding the reader's type makes the client leave the length out.
	padded := func(size int) io.Reader {
		const credentials = `{"username":"admin","password":"` + apptest.Password + `"}`
		return struct{ io.Reader }{strings.NewReader(credentials + strings.Repeat(" ", size-len(credentials)))}
	}
	site.Anonymous(t).Do(http.MethodPost, "/api/auth/login", "application/json", padded(32<<10)).Want(http.StatusOK)
	site.Anonymous(t).Do(http.MethodPost, "/api/auth/login", "application/json", padded(32<<10+1)).Want(http.StatusRequestEntityTooLarge, `"code":"too_large"`)
	if status, _ := withholdBody(t, site, "POST /api/onboardings", "", 10<<20); status != http.StatusUnauthorized {
		t.Errorf("a stranger's upload: status %d", status)
	}
	admin.Get("/api/minions?x="+strings.Repeat("x", 64<<10)).Want(http.StatusRequestURITooLong, "64 KiB")

	for request, want := range map[string]int{"POST /api/auth/login": http.StatusRequestTimeout, "GET /healthz": http.StatusOK} {
		t.Run("a body that never comes to "+request, func(t *testing.T) {
			t.Parallel()
			if status, body := withholdBody(t, site, request, "", 100); status != want {
				t.Errorf("status %d, want %d: %.200s", status, want, body)
			}
		})
	}
}

func TestNoListFailsOnAnOddSearchOrPage(t *testing.T) {
	t.Parallel()
	e := startEstate(t, leakMark)
	e.Stop()
	const huge = "9223372036854775807"
	for _, rule := range routeRules(t) {
		if rule.method != http.MethodGet || rule.needs == nil {
			continue
		}
		address, err := url.Parse(routeAddress(rule.path, e.visible))
		apptest.Must(t, err)
		own := address.RawQuery
		get := func(query string) webtest.Reply {
			address.RawQuery = query + "&" + own
			return e.admin.Get(address.String())
		}
		if reply := get("q=" + strings.Repeat("x", 1001)); !strings.Contains(reply.Body, "at most 1000 characters") {
			t.Errorf("%s: a search that is too long gets status %d and no reason", rule, reply.Status)
		}
		for _, query := range []string{"page=" + huge + "&offset=" + huge, "page=-1&offset=1&limit=" + huge, "q=%00%FF%25%5C",
			"user=%00%FF&minion=%00%FF&name=%00%FF&action=%00%FF&resource=%00%FF&function=%00%FF&version=%00%FF", "master=%00%FF&older=%00%FF"} {
			if reply := get(query); reply.Status >= http.StatusInternalServerError {
				t.Errorf("%s with %s: status %d", rule, query, reply.Status)
			}
		}
	}
}
