package webtest

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/static"
)

const stepTimeout = 90 * time.Second

// Browser is a headless Chromium. A script error or a broken content security policy fails the test.
type Browser struct {
	// Clicks counts the clicks made so far.
	Clicks int
	t      testing.TB
	ctx    context.Context
	base   string
	mu     sync.Mutex
	errors []string
	// inspects means that every page is given the inspection's scripts.
	inspects bool
}

// Browse opens a browser and signs in on the sign-in page as a user who is named after a role and holds it.
func (s *Site) Browse(t testing.TB, role string) *Browser {
	t.Helper()
	s.provision(t, role)
	browser := NewBrowser(t, s.URL)
	browser.SignIn(role, apptest.Password)
	return browser
}

// NewBrowser opens a browser for the console at base.
func NewBrowser(t testing.TB, base string) *Browser {
	t.Helper()
	if assets, err := static.Load(); err != nil || !assets.HasVendor() {
		t.Fatal("browser tests need htmx: run `make assets`")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromiumPath(t)), chromedp.WindowSize(1440, 900),
		chromedp.WSURLReadTimeout(stepTimeout), chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	// Without a graphics card, a spinning icon takes much of a processor.
	options = append(options, chromedp.Flag("force-prefers-reduced-motion", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	browser := &Browser{t: t, base: base}
	allocator, closeAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeBrowser := chromedp.NewContext(allocator, chromedp.WithListener(func(event any) {
		switch event := event.(type) {
		case *runtime.EventExceptionThrown:
			t.Errorf("script error: %v", event.ExceptionDetails)
		case *log.EventEntryAdded:
			if event.Entry.Source == "security" {
				t.Errorf("the browser reports: %s", event.Entry.Text)
			} else if event.Entry.Level == "error" {
				browser.noteError(event.Entry.Text + " " + event.Entry.URL)
			}
		case *runtime.EventConsoleAPICalled:
			if event.Type == "error" && len(event.Args) > 0 {
				browser.noteError(cmp.Or(event.Args[0].Description, string(event.Args[0].Value)))
			}
		}
	}))
	t.Cleanup(func() {
		closeBrowser()
		closeAllocator()
	})
	apptest.Must(t, chromedp.Do(ctx))
	browser.ctx = ctx
	return browser
}

func (b *Browser) noteError(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.errors = append(b.errors, text)
}

// TakeErrors returns the errors that the browser's console has logged since the last call.
func (b *Browser) TakeErrors() (errors []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	errors, b.errors = b.errors, nil
	return errors
}

func chromiumPath(t testing.TB) string {
	t.Helper()
	// The shell is the same engine without a browser's windows and services, and takes far less of a processor.
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatal("browser tests need Chromium: `make test` installs it, or name it in CHROMIUM")
	return ""
}

// SignIn fills in the sign-in page.
func (b *Browser) SignIn(username, password string) {
	b.t.Helper()
	b.Open("/login")
	b.Type("[name=username]", username)
	b.Type("[name=password]", password)
	b.Click("button", "Sign in")
	b.WaitFor("h1", "Overview")
}

// Do runs chromedp steps, and ends the test with the page's text if one fails.
func (b *Browser) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, stepTimeout)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatalf("%v; the page says:\n%s", err, b.Text("body"))
	}
}

// Open goes to a path.
func (b *Browser) Open(path string) {
	b.t.Helper()
	b.Do(chromedp.Navigate(b.base + path))
}

// Type types into a field.
func (b *Browser) Type(selector, text string) {
	b.t.Helper()
	b.Do(chromedp.SendKeys(b.await(selector, nil), text))
}

// Click clicks, with the mouse, the first visible element that matches selector and holds texts.
func (b *Browser) Click(selector string, texts ...string) {
	b.t.Helper()
	b.Clicks++
	b.Do(chromedp.Click(b.await(selector, texts)))
}

// WaitFor waits, through page loads, for a visible element that matches selector and holds texts.
func (b *Browser) WaitFor(selector string, texts ...string) {
	b.t.Helper()
	b.await(selector, texts)
}

// await returns a script that yields the element, once there is one.
func (b *Browser) await(selector string, texts []string) chromedp.JSPath {
	b.t.Helper()
	arguments, err := json.Marshal([]any{selector, append([]string{}, texts...)})
	apptest.Must(b.t, err)
	find := `((selector, texts) => [...document.querySelectorAll(selector)].find((element) => element.checkVisibility() &&
		texts.every((text) => (element.innerText + " " + element.ariaLabel).includes(text))))(...` + string(arguments) + `)`
	for began := time.Now(); ; apptest.Pause(began) {
		// The script fails while a new page is loading.
		if found, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && !!`+find)); found {
			return chromedp.JSPath(find)
		}
		if time.Since(began) > stepTimeout {
			b.t.Fatalf("nothing matches %s with %q; the page says:\n%s", selector, strings.Join(texts, ", "), b.Text("body"))
		}
	}
}

// Text returns the visible text of the first element that matches selector.
func (b *Browser) Text(selector string) string {
	b.t.Helper()
	quoted, err := json.Marshal(selector)
	apptest.Must(b.t, err)
	return Evaluate[string](b, "document.querySelector("+string(quoted)+")?.innerText ?? ''")
}

// Evaluate returns the value of a script.
func Evaluate[T any](b *Browser, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	apptest.Must(b.t, err)
	return value
}
