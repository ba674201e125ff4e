// Package api serves the JSON routes. They call the same services as the pages.
package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-chi/chi/v5"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/session"
)

// API holds what the operations work with.
type API struct {
	huma     huma.API
	console  *app.Console
	sessions *session.Manager
}

// Register adds the JSON routes to a router that already identifies the user and
// limits bodies, and returns their description. base is the console's path prefix.
func Register(router chi.Router, c *app.Console, sessions *session.Manager, base string) *huma.OpenAPI {
	config := huma.DefaultConfig("Saltern", "1")
	// The stock hook adds "$schema" to bodies, and the stock docs page loads from a CDN.
	config.CreateHooks, config.DocsPath, config.SchemasPath, config.OpenAPIPath = nil, "", "", "/api/openapi"
	describeAPI(config.OpenAPI)
	config.Formats = formats()
	if base != "" {
		config.Servers = []*huma.Server{{URL: base}}
	}
	a := &API{humachi.New(router, config), c, sessions}
	a.huma.UseMiddleware(a.requireUser, passIfMatch)
	a.registerCounts()
	a.registerAuth()
	a.registerSecondFactor()
	a.registerUsers()
	a.registerCredentials()
	a.registerRoles()
	a.registerSearch()
	a.registerMinions()
	a.registerGroups()
	a.registerKeys()
	a.registerOnboardings()
	a.registerPatches()
	a.registerPatchSettings()
	a.registerPackages()
	a.registerRollouts()
	a.registerRolloutPolicy()
	a.registerCompliance()
	a.registerExemptions()
	a.registerPolicies()
	a.registerJobs()
	a.registerStateRuns()
	a.registerRun()
	a.registerSettings()
	a.registerReports()
	a.registerNotifications()
	a.registerAudit()
	a.registerWindows()
	a.registerRecurrences()
	return a.huma.OpenAPI()
}

// route describes an operation.
type route struct {
	method, path, id, summary string
	// description says what the summary and the fields leave unsaid.
	description string
	// status is the status of success, if it is not 200, or 204 for no body.
	status int
	// public routes need no sign-in.
	public bool
	// unready routes are open to a user who must first change their password or set up a second factor.
	unready bool
}

// add registers an operation, which gets the acting user and may return any error.
func add[In, Out any](a *API, r route, operate func(ctx context.Context, actor permit.Actor, in *In) (*Out, error)) {
	operation := huma.Operation{Method: r.method, Path: r.path, OperationID: r.id, Summary: r.summary, DefaultStatus: r.status,
		Description: r.description, MaxBodyBytes: -1, BodyReadTimeout: -1, Metadata: map[string]any{"route": r}}
	if !r.public {
		operation.Security = []map[string][]string{{"token": {}}, {"session": {}}}
	}
	if a.takesIfMatch(r) {
		operation.Parameters = []*huma.Param{ifMatchParameter()}
	}
	huma.Register(a.huma, operation, func(ctx context.Context, in *In) (*Out, error) {
		out, err := operate(ctx, session.Actor(ctx), in)
		if err == nil {
			return out, nil
		}
		if path, signedIn := ctx.Value(pathKey{}).(string); signedIn {
			err = a.console.Audit.RefuseView(ctx, session.Actor(ctx), path, err)
		}
		if err = postgres.Explain(ctx, err); fault.Is(err, fault.Internal) && ctx.Err() == nil {
			a.console.Logger.Error("a request failed", "operation", r.id, "error", err)
		}
		return nil, errorOf(fault.From(err))
	})
}

// pathKey holds the path of a request that needed a user, for the record of its refusal.
type pathKey struct{}

func (a *API) requireUser(ctx huma.Context, next func(huma.Context)) {
	r, _ := ctx.Operation().Metadata["route"].(route)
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

// response wraps a body for huma.
type response[T any] struct {
	Body T
}

func respond[T any](body T, err error) (*response[T], error) {
	return &response[T]{body}, err
}

// none is the input or output of an operation that has none.
type none = struct{}

// Paging is the optional window on a list.
type Paging struct {
	Limit  int `query:"limit" minimum:"1" doc:"The most rows to return. Without it, all are."`
	Offset int `query:"offset" minimum:"0"`
}

func (p Paging) page() postgres.Page {
	return postgres.Page{Limit: p.Limit, Offset: p.Offset}
}

// Master settles an id that several masters know.
type Master struct {
	Master string `query:"master" doc:"Needed only when several masters know the id."`
}

func (m Master) named(ids []string) []fleet.Name {
	return slicex.Map(ids, func(id string) fleet.Name { return fleet.Name{Master: m.Master, ID: id} })
}
