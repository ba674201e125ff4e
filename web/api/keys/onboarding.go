package keysapi

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
)

// Onboarding is a list of expected hosts.
type Onboarding struct {
	ID        int64     `json:"id"`
	Master    string    `json:"master"`
	Name      string    `json:"name"`
	CreatedBy string    `json:"created_by"`
	CreatedAt time.Time `json:"created_at"`
	Size      int       `json:"size" doc:"How many hosts the list names."`
	Notes     []string  `json:"notes" doc:"How the file was read, and in a review what may make a verdict wrong."`
}

// OnboardingList is every list that the user may view.
type OnboardingList struct {
	Total       int          `json:"total"`
	Onboardings []Onboarding `json:"onboardings"`
}

// OnboardingOffer is a set of matches that its token accepts.
type OnboardingOffer struct {
	Count int     `json:"count"`
	Token *string `json:"token"`
}

// OnboardingHost is an expected host, or an unexpected key.
type OnboardingHost struct {
	ID                  string  `json:"id"`
	Line                int     `json:"line" doc:"0 for an unexpected key."`
	Verdict             string  `json:"verdict" enum:"wrong_fingerprint,blocked,unexpected,unverified,match,not_seen,accepted"`
	ExpectedFingerprint *string `json:"expected_fingerprint"`
	Key                 *Key    `json:"key,omitempty"`
	Resembles           *string `json:"resembles" doc:"An id that differs only in case or domain."`
	Outcome             *string `json:"outcome" doc:"How the last try to accept it from this list ended."`
	Detail              *string `json:"detail"`
	Stage               *string `json:"stage" doc:"Once accepted: waiting, answered, needs_setup, setting_up, scanned or scan_failed."`
	StageDetail         *string `json:"stage_detail"`
}

// OnboardingReview is a list beside the master's keys.
type OnboardingReview struct {
	Onboarding
	Verdicts map[string]int   `json:"verdicts"`
	Stages   map[string]int   `json:"stages"`
	Verified OnboardingOffer  `json:"verified" doc:"The keys whose id and fingerprint match."`
	All      OnboardingOffer  `json:"all" doc:"The verified keys and those that match by id alone."`
	Total    int              `json:"total" doc:"How many hosts pass the filters."`
	Hosts    []OnboardingHost `json:"hosts"`
}

// OnboardingUpload is a text, CSV or xlsx file, sent as the whole body.
type OnboardingUpload struct {
	Master  string `query:"master" doc:"Needed only when there are several masters."`
	Name    string `query:"name"`
	RawBody []byte
}

// OnboardingFilter selects a list's hosts.
type OnboardingFilter struct {
	ID int64 `path:"id"`
	api.Paging
	Search  string `query:"q"`
	Verdict string `query:"verdict" enum:"wrong_fingerprint,blocked,unexpected,unverified,match,not_seen,accepted"`
	Stage   string `query:"stage" enum:"waiting,answered,needs_setup,setting_up,scanned,scan_failed"`
}

// OnboardingAcceptance accepts an offer.
type OnboardingAcceptance struct {
	ID   int64 `path:"id"`
	Body struct {
		Token string `json:"token" doc:"The token of the verified or the all offer."`
	}
}

// OnboardingSetup names the hosts that are being set up.
type OnboardingSetup struct {
	Minions []string `json:"minions"`
}

func (h Handlers) onboardingsRoutes(r *api.Router) {
	const one = "/api/onboardings/{id}"
	api.Add(r, api.Get("/api/onboardings", "list-onboardings", "List the lists of expected hosts"), h.listOnboardings)
	api.Add(r, api.Post("/api/onboardings", "create-onboarding", "Upload a list of expected hosts").Created().
		Described("The whole body is a text, CSV or xlsx file of up to 16 MiB, with an id and optionally a fingerprint on each row."), h.createOnboarding)
	api.Add(r, api.Get(one, "get-onboarding", "Compare a list with the master's keys"), h.getOnboarding)
	api.Add(r, api.Post(one+"/accept", "accept-onboarding", "Accept a list's matches"), h.acceptOnboarding)
	api.Add(r, api.Post(one+"/setup", "set-up-onboarding", "Set up a list's accepted hosts that need it").Accepted(), h.setUpOnboarding)
	api.Add(r, api.Delete(one, "discard-onboarding", "Discard a list"), api.OnID(h.Keys.Discard))
}

func onboardingOf(o keys.Onboarding) Onboarding {
	return Onboarding{o.ID, o.Master, o.Name, o.CreatedBy, o.CreatedAt.UTC(), o.Size, api.OrEmpty(o.Notes)}
}

func onboardingHostOf(host keys.Host) OnboardingHost {
	shown := OnboardingHost{ID: host.ID, Line: host.Line, Verdict: string(host.Verdict), ExpectedFingerprint: api.Optional(host.Expected),
		Resembles: api.Optional(host.Resembles), Outcome: api.Optional(string(host.Outcome)), Detail: api.Optional(host.Message),
		Stage: api.Optional(string(host.Stage)), StageDetail: api.Optional(host.StageDetail)}
	if host.Key != nil {
		shown.Key = new(keyOf(*host.Key))
	}
	return shown
}

func (h Handlers) listOnboardings(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Response[OnboardingList], error) {
	found, err := h.Keys.Onboardings(ctx, actor)
	return api.Respond(OnboardingList{len(found), slicex.Map(found, onboardingOf)}, err)
}

func (h Handlers) createOnboarding(ctx context.Context, actor permit.Actor, in *OnboardingUpload) (*api.Response[OnboardingReview], error) {
	id, err := h.Keys.Onboard(ctx, actor, keys.HostList{Master: in.Master, Name: in.Name, Content: in.RawBody})
	if err != nil {
		return nil, err
	}
	return h.getOnboarding(ctx, actor, &OnboardingFilter{ID: id})
}

func (h Handlers) getOnboarding(ctx context.Context, actor permit.Actor, in *OnboardingFilter) (*api.Response[OnboardingReview], error) {
	review, err := h.Keys.Review(ctx, actor, in.ID)
	if err != nil {
		return nil, err
	}
	hosts := review.Select(keys.Verdict(in.Verdict), keys.Stage(in.Stage), in.Search)
	verified, all := review.Verified(), review.All()
	body := OnboardingReview{Onboarding: onboardingOf(review.Onboarding), Verdicts: map[string]int{}, Stages: map[string]int{}, Total: len(hosts),
		Verified: OnboardingOffer{verified.Count, api.Optional(verified.Token)}, All: OnboardingOffer{all.Count, api.Optional(all.Token)}}
	for _, verdict := range keys.Verdicts() {
		body.Verdicts[string(verdict)] = review.ByVerdict[verdict]
	}
	for _, stage := range keys.Stages() {
		body.Stages[string(stage)] = review.ByStage[stage]
	}
	body.Hosts = slicex.Map(slicex.Page(hosts, in.Offset, in.Limit), onboardingHostOf)
	return api.Respond(body, nil)
}

func (h Handlers) acceptOnboarding(ctx context.Context, actor permit.Actor, in *OnboardingAcceptance) (*api.Response[KeyResults], error) {
	return respondKeyResults(h.Keys.AcceptMatches(ctx, actor, in.ID, in.Body.Token))
}

func (h Handlers) setUpOnboarding(ctx context.Context, actor permit.Actor, in *api.ID) (*api.Response[OnboardingSetup], error) {
	review, err := h.Keys.Review(ctx, actor, in.ID)
	if err != nil {
		return nil, err
	}
	names := review.ToSetUp()
	return api.Respond(OnboardingSetup{fleet.NamedIDs(names)}, h.Patch.SetUp(ctx, actor, names))
}
