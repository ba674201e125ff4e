package api_test

import (
	"iter"
	"regexp"
	"testing"

	"github.com/danielgtaylor/huma/v2"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type object = map[string]any

// serve serves a console that does no background work.
func serve(t *testing.T) *webtest.Site {
	return webtest.Serve(t, apptest.Start(t, apptest.Options{Stopped: true}).Console, web.Options{})
}

// operations yields each operation of the description, with a value in every gap of its path.
func operations() iter.Seq2[*huma.Operation, string] {
	gap := regexp.MustCompile(`\{\w+\}`)
	return func(yield func(*huma.Operation, string) bool) {
		for path, item := range web.Spec().Paths {
			for _, operation := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
				if operation != nil && !yield(operation, gap.ReplaceAllString(path, "1")) {
					return
				}
			}
		}
	}
}
