// Package api is what the JSON routes of every area share. They call the same services as the pages.
package api

import (
	"context"
	"log/slog"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-chi/chi/v5"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/web/session"
)

// Router adds operations to the API.
type Router struct {
	huma   huma.API
	audit  *audit.Log
	logger *slog.Logger
}

// NewRouter serves the API on mux, which must already identify the user and limit bodies. base is the console's path prefix.
func NewRouter(mux chi.Router, base string, log *audit.Log, logger *slog.Logger) *Router {
	config := huma.DefaultConfig("Saltern", "1")
	// The stock hook adds "$schema" to bodies, and the stock docs page loads from a CDN.
	config.CreateHooks, config.DocsPath, config.SchemasPath, config.OpenAPIPath = nil, "", "", "/api/openapi"
	describeAPI(config.OpenAPI)
	config.Formats = formats()
	if base != "" {
		config.Servers = []*huma.Server{{URL: base}}
	}
	r := &Router{humachi.New(mux, config), log, logger}
	r.huma.UseMiddleware(requireUser, passIfMatch, r.passLogger)
	return r
}

// Spec describes the operations that have been added.
func (r *Router) Spec() *huma.OpenAPI { return r.huma.OpenAPI() }

// Add adds an operation, which gets the acting user and may return any error.
func Add[In, Out any](r *Router, route Route, operate Operation[In, Out]) {
	operation := huma.Operation{Method: route.method, Path: route.path, OperationID: route.id, Summary: route.summary, DefaultStatus: route.status,
		Description: route.description, MaxBodyBytes: -1, BodyReadTimeout: -1, Metadata: map[string]any{"route": route}}
	if !route.public {
		operation.Security = []map[string][]string{{"token": {}}, {"session": {}}}
	}
	if r.takesIfMatch(route) {
		operation.Parameters = []*huma.Param{ifMatchParameter()}
	}
	huma.Register(r.huma, operation, func(ctx context.Context, in *In) (*Out, error) {
		out, err := operate(ctx, session.Actor(ctx), in)
		if err == nil {
			return out, nil
		}
		if path, signedIn := ctx.Value(pathKey{}).(string); signedIn {
			err = r.audit.RefuseView(ctx, session.Actor(ctx), path, err)
		}
		if err = postgres.Explain(ctx, err); fault.Is(err, fault.Internal) && ctx.Err() == nil {
			r.logger.Error("a request failed", "operation", route.id, "error", err)
		}
		return nil, ErrorOf(fault.From(err))
	})
}

// pathKey holds the path of a request that needed a user, for the record of its refusal.
type pathKey struct{}

func requireUser(ctx huma.Context, next func(huma.Context)) {
	r, _ := ctx.Operation().Metadata["route"].(Route)
	request, w := humachi.Unwrap(ctx)
	switch unready := account.Unready(session.Actor(ctx.Context())); {
	case r.public:
		next(ctx)
	case !session.SignedIn(ctx.Context()):
		w.Header().Set("WWW-Authenticate", "Bearer")
		WriteError(w, fault.New(fault.Unauthenticated, "unauthenticated", "Not signed in"))
	case unready != nil && !r.unready:
		WriteError(w, unready)
	default:
		next(huma.WithValue(ctx, pathKey{}, request.URL.Path))
	}
}

// Response wraps a body for huma.
type Response[T any] struct {
	Body T
}

// Respond answers with body, unless there is an error.
func Respond[T any](body T, err error) (*Response[T], error) {
	return &Response[T]{body}, err
}
