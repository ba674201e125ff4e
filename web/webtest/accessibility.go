package webtest

import (
	"context"
	_ "embed" // the checks that run in the page
	"os"
	"path/filepath"
	"runtime"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/saltern/saltern/internal/app/apptest"
)

//go:embed accessibility.js
var inspection string

// Inspect returns what is wrong with the open page: WCAG 2.2 AA violations in light and dark,
// split words, cut-off tabs, sideways scrolling at 390 px, faults in keyboard use, and errors logged since the last call.
// It opens the page's folded parts and adds elements to it.
func (b *Browser) Inspect() (problems []string) {
	b.t.Helper()
	b.addInspection()
	Evaluate[bool](b, "loadInspection()")
	note := func(where, script string) {
		found, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](script, chromedp.EvalAwaitPromise))
		apptest.Must(b.t, err)
		for _, problem := range found {
			problems = append(problems, where+": "+problem)
		}
	}
	// The markup is the same in every look, so only the rules that depend on colour or layout are run again.
	b.emulate("light", 1440)
	note("light", `inspection.look()`)
	b.emulate("dark", 1280)
	note("dark", `inspection.look(["color-contrast", "link-in-text-block"])`)
	b.emulate("light", 390)
	note("390 px", `inspection.look(["target-size", "scrollable-region-focusable", "button-name", "link-name"])`)
	b.emulate("light", 1440)
	b.tabThrough()
	note("keyboard", `inspection.endWalk()`)
	for _, text := range b.TakeErrors() {
		problems = append(problems, "console: "+text)
	}
	return problems
}

// addInspection sends the scripts once, as they are far larger than a page.
func (b *Browser) addInspection() {
	b.t.Helper()
	if b.inspects {
		return
	}
	b.inspects = true
	_, source, _, _ := runtime.Caller(0)
	axe, err := os.ReadFile(filepath.Join(filepath.Dir(source), "../../node_modules/axe-core/axe.min.js"))
	if err != nil {
		b.t.Fatalf("accessibility tests need axe-core: run `npm ci`: %v", err)
	}
	b.Do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{
			Source: "window.loadInspection = () => {" + string(axe) + ";\n" + inspection + "return true }", RunImmediately: new(true)})
		return err
	}))
}

func (b *Browser) emulate(scheme string, width int64) {
	b.t.Helper()
	b.Do(chromedp.EmulateViewport(width, 900), chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia,
			emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		return err
	}))
}

// tabThrough presses Tab until the end of the page, or until it should long have got there.
func (b *Browser) tabThrough() {
	b.t.Helper()
	// A date field has several stops, and so has a table that scrolls.
	const batch, stopsPerControl = 10, 4
	tab := chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "rawKeyDown", Key: "Tab", Code: "Tab", WindowsVirtualKeyCode: 9})
		return err
	})
	for left := Evaluate[int](b, "inspection.beginWalk()")*stopsPerControl + batch; left > 0 && !Evaluate[bool](b, "inspection.walked()"); left -= batch {
		for range batch {
			b.Do(tab)
		}
	}
}
