package api

import (
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/revision"
)

const ifMatch = "If-Match"

// Revised is the response that holds a thing which can be edited.
type Revised[T any] struct {
	ETag string `header:"ETag" doc:"For If-Match. It covers the fields that can be edited."`
	Body T
}

// RespondRevised is Respond with the ETag of fields.
func RespondRevised[T any](body T, fields revision.Fields, err error) (*Revised[T], error) {
	return &Revised[T]{fields.ETag(), body}, err
}

// takesIfMatch holds for every edit, and for deleting what can be edited, which must be registered after its edit.
func (r *Router) takesIfMatch(route Route) bool {
	path := r.Spec().Paths[route.path]
	return route.method == http.MethodPut || route.method == http.MethodPatch || route.method == http.MethodDelete && path != nil && path.Put != nil
}

func ifMatchParameter() *huma.Param {
	return &huma.Param{Name: ifMatch, In: "header", Schema: &huma.Schema{Type: huma.TypeString},
		Description: "The ETag that you read. If the thing has changed since, nothing is done."}
}

func hasIfMatch(operation *huma.Operation) bool {
	return len(operation.Parameters) > 0 && operation.Parameters[0].Name == ifMatch
}

// passIfMatch hands the header to the service. Where no service would check it, going on would break its promise.
func passIfMatch(ctx huma.Context, next func(huma.Context)) {
	request, w := humachi.Unwrap(ctx)
	switch header := strings.Join(request.Header.Values(ifMatch), ","); {
	case header == "" || header == "*" || ctx.Method() == http.MethodGet:
		next(ctx)
	case hasIfMatch(ctx.Operation()):
		next(huma.WithContext(ctx, revision.WithIfMatch(ctx.Context(), header)))
	default:
		WriteError(w, fault.New(fault.Stale, "no_etag", "This route has no ETag to match, so nothing was done. Send it without If-Match."))
	}
}
