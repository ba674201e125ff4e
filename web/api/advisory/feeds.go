// Package advisoryapi serves the advisory feeds' settings as JSON.
package advisoryapi

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
)

// FeedSettings is what is done with the feeds, and how each stands.
type FeedSettings struct {
	Use    advisory.Use `json:"use" enum:"off,trial,on" doc:"On trial, the feeds are fetched and count for nothing."`
	Busy   bool         `json:"busy" doc:"An import runs or is about to."`
	Public []string     `json:"public_addresses" doc:"Those that getting advisories would allow, and that are not allowed now."`
	Feeds  []Feed       `json:"feeds" doc:"Those that the fleet needs, and then KEV, the catalogue of exploited CVEs."`
}

// Feed is how one feed stands.
type Feed struct {
	Name        string             `json:"name"`
	Source      *string            `json:"source" doc:"Without credentials. Null if it has no flag, and its public address is not allowed."`
	Releases    []FeedRelease      `json:"releases"`
	Records     int                `json:"records" doc:"Of every release in its archive."`
	CheckedAt   *time.Time         `json:"checked_at" doc:"When its data is known to have been current."`
	AttemptedAt *time.Time         `json:"attempted_at"`
	Old         bool               `json:"old"`
	Step        *advisory.Phase    `json:"step" doc:"Of an import: waiting, asking, downloading (bytes), reading (records) or storing (packages)."`
	StepDone    int64              `json:"step_done"`
	StepTotal   *int64             `json:"step_total"`
	Error       *string            `json:"error"`
	Warning     *string            `json:"warning"`
	Shrunk      bool               `json:"shrunk" doc:"It was refused for being much smaller than before."`
	Unreadable  []UnreadableRecord `json:"unreadable"`
	Credit      string             `json:"credit"`
	CreditURL   string             `json:"credit_url"`
	Licence     *string            `json:"licence"`
}

// FeedRelease is what a feed has for one release.
type FeedRelease struct {
	Release  advisory.Release `json:"release"`
	Imported bool             `json:"imported"`
	Records  int              `json:"records"`
	NewestAt *time.Time       `json:"newest_at"`
}

// UnreadableRecord keeps its last version, if it had one.
type UnreadableRecord struct {
	Name string `json:"name"`
	Why  string `json:"why"`
}

// FeedEffect is what turning the feeds on would do to the present figures.
type FeedEffect struct {
	Before     compliance.Counts `json:"before"`
	After      compliance.Counts `json:"after"`
	Changed    int               `json:"changed" doc:"Minions whose state would change."`
	NotOffered int               `json:"not_offered" doc:"Minions that are not offered a published fix."`
	NotKnown   int               `json:"not_known" doc:"Minions for which the feeds cannot tell everything."`
}

// FeedUse chooses what is done with the feeds.
type FeedUse struct {
	Use advisory.Use `json:"use" enum:"off,trial,on"`
}

// FeedCheck asks for the feeds now.
type FeedCheck struct {
	AcceptSmaller bool `query:"accept_smaller" doc:"Take a feed that was refused for having shrunk."`
}

// Handlers holds the services that the routes use.
type Handlers struct {
	Advisories *advisory.Service
	Compliance *compliance.Service
}

// Routes adds the operations.
func (h Handlers) Routes(r *api.Router) {
	api.Add(r, api.Get("/api/settings/feeds", "list-feeds", "Show how the advisory feeds stand"), h.listFeeds)
	api.Add(r, api.Get("/api/settings/feeds/effect", "get-feed-effect", "Show what turning the feeds on would change").
		Described("Only while they are on trial. It judges every minion."), h.getEffect)
	api.Add(r, api.Post("/api/settings/feeds/get", "get-advisories", "Allow the public feeds, and fetch them").Accepted().
		Described("Feeds that were off go on trial."), h.getAdvisories)
	api.Add(r, api.Post("/api/settings/feeds/use", "set-feed-use", "Turn the feeds on or off, or put them on trial").
		Described("This allows no public address. Turning them off takes back those that were allowed."), h.setUse)
	api.Add(r, api.Post("/api/settings/feeds/check", "check-feeds", "Check the feeds now").Accepted(), h.checkFeeds)
}

func (h Handlers) listFeeds(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Response[FeedSettings], error) {
	status, err := h.Advisories.Status(ctx, actor)
	return api.Respond(FeedSettings{status.Use, status.Busy(), api.OrEmpty(status.Public), slicex.Map(status.Feeds, feedOf)}, err)
}

func feedOf(f advisory.FeedStatus) Feed {
	progress := api.OrZero(f.Progress)
	return Feed{Name: string(f.Feed), Source: api.Optional(f.Source), Records: f.Records, CheckedAt: api.UTC(f.CheckedAt), AttemptedAt: api.UTC(f.AttemptedAt), Old: f.Old,
		Step: api.Optional(progress.Phase), StepDone: progress.Done, StepTotal: api.Optional(progress.Total),
		Error: api.Optional(f.Error), Warning: api.Optional(f.Warning), Shrunk: f.Shrunk,
		Credit: f.Credit.Author, CreditURL: f.Credit.URL, Licence: api.Optional(f.Credit.Licence),
		Releases: api.OrEmpty(slicex.Map(f.Releases, func(r advisory.ReleaseStatus) FeedRelease {
			return FeedRelease{r.Release, r.Imported, r.Records, api.UTC(r.Newest)}
		})),
		Unreadable: api.OrEmpty(slicex.Map(f.Unreadable, func(u advisory.Unreadable) UnreadableRecord { return UnreadableRecord(u) })),
	}
}

func (h Handlers) getEffect(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Response[FeedEffect], error) {
	status, err := h.Advisories.Status(ctx, actor)
	if err != nil {
		return nil, err
	}
	if status.Use != advisory.Trial {
		return nil, fault.New(fault.Conflict, "feeds_not_on_trial", "The feeds are %s. What they would change is known only while they are on trial.", status.Use)
	}
	effect, err := h.Compliance.FeedEffect(ctx, actor)
	return api.Respond(FeedEffect{effect.Before, effect.After, effect.Changed, effect.NotOffered, effect.NotKnown}, err)
}

func (h Handlers) getAdvisories(ctx context.Context, actor permit.Actor, _ *api.None) (*api.None, error) {
	return nil, h.Advisories.Get(ctx, actor)
}

func (h Handlers) setUse(ctx context.Context, actor permit.Actor, in *struct{ Body FeedUse }) (*api.Response[FeedSettings], error) {
	if err := h.Advisories.SetUse(ctx, actor, in.Body.Use); err != nil {
		return nil, err
	}
	return h.listFeeds(ctx, actor, nil)
}

func (h Handlers) checkFeeds(ctx context.Context, actor permit.Actor, in *FeedCheck) (*api.None, error) {
	return nil, h.Advisories.Check(ctx, actor, in.AcceptSmaller)
}
