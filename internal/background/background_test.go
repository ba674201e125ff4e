package background_test

import (
	"context"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/saltern/saltern/internal/background"
)

func leak() { panic(errors.New(`{"token": "hunter2"}`)) }

func TestAPanicIsReportedWithItsPlaceAndWithoutItsData(t *testing.T) {
	fail := func() error { leak(); return nil }
	for name, run := range map[string]func(*slog.Logger){
		"Start": func(logger *slog.Logger) { logger.Error("", "error", <-background.Start(fail)) },
		"Go":    func(logger *slog.Logger) { background.Go(logger, leak) },
		"Keep":  func(logger *slog.Logger) { background.Keep(t.Context(), logger, func(context.Context) { leak() })() },
		"Group": func(logger *slog.Logger) {
			var group background.Group
			group.Go(fail)
			logger.Error("", "error", group.Wait())
		},
	} {
		logged := make(lines, 1)
		run(slog.New(slog.NewTextHandler(logged, nil)))
		if line := <-logged; !strings.Contains(line, "background_test.leak") || strings.Contains(line, "hunter2") {
			t.Errorf("%s logged %s", name, line)
		}
	}
	var none []error
	if err := background.Catch(func() error { return none[len(none)] }); !strings.Contains(err.Error(), "index out of range") {
		t.Errorf("the runtime's own reason is missing from %v", err)
	}
}

type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestALoopStartsAgainAfterAPanicButNotAfterItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		starts := 0
		stop := background.Keep(t.Context(), slog.New(slog.DiscardHandler), func(context.Context) {
			if starts++; starts < 3 {
				leak()
			}
		})
		time.Sleep(time.Minute)
		if stop(); starts != 3 {
			t.Errorf("%d starts, want 3", starts)
		}
	})
}

func TestRepeatReportsEveryPanicAndTheFirstOfASeriesOfErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		rounds, reported := strings.Fields("first second panic good third end"), ""
		background.Repeat(ctx, time.Second, nil, func(context.Context) error {
			round := rounds[0]
			switch rounds = rounds[1:]; round {
			case "good":
				return nil
			case "panic":
				leak()
			case "end":
				cancel()
			}
			return errors.New(round)
		}, func(err error) { reported += err.Error()[:5] + " " })
		if reported != "first panic third " {
			t.Errorf("reported %q", reported)
		}
	})
}

func TestALeaseIsHeldUntilAnotherMayHaveIt(t *testing.T) {
	for name, test := range map[string]struct {
		renew func(context.Context) (bool, error)
		lasts time.Duration
	}{
		"renewed":      {func(context.Context) (bool, error) { return true, nil }, time.Hour},
		"taken":        {func(context.Context) (bool, error) { return false, nil }, background.LeaseTime / 4},
		"failing":      {func(context.Context) (bool, error) { return false, errors.New("away") }, background.LeaseTime},
		"not answered": {func(ctx context.Context) (bool, error) { <-ctx.Done(); return false, ctx.Err() }, background.LeaseTime},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			held, stop := background.KeepLease(t.Context(), slog.New(slog.DiscardHandler), test.renew)
			defer stop()
			if background.Sleep(held, time.Hour); time.Since(began) != test.lasts {
				t.Errorf("%s: held for %s, want %s", name, time.Since(began), test.lasts)
			}
		})
	}
}

func TestEveryGoroutineOfTheConsoleStartsHere(t *testing.T) {
	tree := os.DirFS("../..")
	exempt := regexp.MustCompile(`_test\.go$|test/|^internal/(background|saltsim)/`)
	for _, top := range []string{"cmd", "internal", "web"} {
		if err := fs.WalkDir(tree, top, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || exempt.MatchString(path) {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), "../../"+path, nil, parser.SkipObjectResolution)
			if err != nil {
				return err
			}
			for node := range ast.Preorder(file) {
				_, isGo := node.(*ast.GoStmt)
				if name, _ := node.(*ast.Ident); isGo || name != nil && (name.Name == "WaitGroup" || name.Name == "errgroup") {
					t.Errorf("%s starts a goroutine whose panic would end the process: use package background", path)
				}
			}
			return nil
		}); err != nil {
			t.Fatal(err)
		}
	}
}
