package api

import (
	"context"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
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

// OnboardingPath names a list.
type OnboardingPath struct {
	ID int64 `path:"id"`
}

// OnboardingFilter selects a list's hosts.
type OnboardingFilter struct {
	OnboardingPath
	Paging
	Search  string `query:"q"`
	Verdict string `query:"verdict" enum:"wrong_fingerprint,blocked,unexpected,unverified,match,not_seen,accepted"`
	Stage   string `query:"stage" enum:"waiting,answered,needs_setup,setting_up,scanned,scan_failed"`
}

// OnboardingAcceptance accepts an offer.
type OnboardingAcceptance struct {
	OnboardingPath
	Body struct {
		Token string `json:"token" doc:"The token of the verified or the all offer."`
	}
}

// OnboardingSetup names the hosts that are being set up.
type OnboardingSetup struct {
	Minions []string `json:"minions"`
}

func (a *API) registerOnboardings() {
	const one = "/api/onboardings/{id}"
	add(a, route{method: http.MethodGet, path: "/api/onboardings", id: "list-onboardings", summary: "List the lists of expected hosts"}, a.listOnboardings)
	add(a, route{method: http.MethodPost, path: "/api/onboardings", id: "create-onboarding", summary: "Upload a list of expected hosts", status: http.StatusCreated,
		description: "The whole body is a text, CSV or xlsx file of up to 16 MiB, with an id and optionally a fingerprint on each row."}, a.createOnboarding)
	add(a, route{method: http.MethodGet, path: one, id: "get-onboarding", summary: "Compare a list with the master's keys"}, a.getOnboarding)
	add(a, route{method: http.MethodPost, path: one + "/accept", id: "accept-onboarding", summary: "Accept a list's matches"}, a.acceptOnboarding)
	add(a, route{method: http.MethodPost, path: one + "/setup", id: "set-up-onboarding", summary: "Set up a list's accepted hosts that need it", status: http.StatusAccepted}, a.setUpOnboarding)
	add(a, route{method: http.MethodDelete, path: one, id: "discard-onboarding", summary: "Discard a list"}, a.discardOnboarding)
}

func onboardingOf(o keys.Onboarding) Onboarding {
	return Onboarding{o.ID, o.Master, o.Name, o.CreatedBy, o.CreatedAt.UTC(), o.Size, orEmpty(o.Notes)}
}

func onboardingHostOf(host keys.Host) OnboardingHost {
	shown := OnboardingHost{ID: host.ID, Line: host.Line, Verdict: string(host.Verdict), ExpectedFingerprint: optional(host.Expected),
		Resembles: optional(host.Resembles), Outcome: optional(string(host.Outcome)), Detail: optional(host.Message),
		Stage: optional(string(host.Stage)), StageDetail: optional(host.StageDetail)}
	if host.Key != nil {
		shown.Key = new(keyOf(*host.Key))
	}
	return shown
}

func (a *API) listOnboardings(ctx context.Context, actor permit.Actor, _ *none) (*response[OnboardingList], error) {
	found, err := a.console.Keys.Onboardings(ctx, actor)
	return respond(OnboardingList{len(found), slicex.Map(found, onboardingOf)}, err)
}

func (a *API) createOnboarding(ctx context.Context, actor permit.Actor, in *OnboardingUpload) (*response[OnboardingReview], error) {
	id, err := a.console.Keys.Onboard(ctx, actor, keys.HostList{Master: in.Master, Name: in.Name, Content: in.RawBody})
	if err != nil {
		return nil, err
	}
	return a.getOnboarding(ctx, actor, &OnboardingFilter{OnboardingPath: OnboardingPath{id}})
}

func (a *API) getOnboarding(ctx context.Context, actor permit.Actor, in *OnboardingFilter) (*response[OnboardingReview], error) {
	review, err := a.console.Keys.Review(ctx, actor, in.ID)
	if err != nil {
		return nil, err
	}
	hosts := review.Select(keys.Verdict(in.Verdict), keys.Stage(in.Stage), in.Search)
	verified, all := review.Verified(), review.All()
	body := OnboardingReview{Onboarding: onboardingOf(review.Onboarding), Verdicts: map[string]int{}, Stages: map[string]int{}, Total: len(hosts),
		Verified: OnboardingOffer{verified.Count, optional(verified.Token)}, All: OnboardingOffer{all.Count, optional(all.Token)}}
	for _, verdict := range keys.Verdicts() {
		body.Verdicts[string(verdict)] = review.ByVerdict[verdict]
	}
	for _, stage := range keys.Stages() {
		body.Stages[string(stage)] = review.ByStage[stage]
	}
	body.Hosts = slicex.Map(slicex.Page(hosts, in.Offset, in.Limit), onboardingHostOf)
	return respond(body, nil)
}

func (a *API) acceptOnboarding(ctx context.Context, actor permit.Actor, in *OnboardingAcceptance) (*response[KeyResults], error) {
	return respondKeyResults(a.console.Keys.AcceptMatches(ctx, actor, in.ID, in.Body.Token))
}

func (a *API) setUpOnboarding(ctx context.Context, actor permit.Actor, in *OnboardingPath) (*response[OnboardingSetup], error) {
	review, err := a.console.Keys.Review(ctx, actor, in.ID)
	if err != nil {
		return nil, err
	}
	names := review.ToSetUp()
	return respond(OnboardingSetup{fleet.NamedIDs(names)}, a.console.Patch.SetUp(ctx, actor, names))
}

func (a *API) discardOnboarding(ctx context.Context, actor permit.Actor, in *OnboardingPath) (*none, error) {
	return nil, a.console.Keys.Discard(ctx, actor, in.ID)
}
