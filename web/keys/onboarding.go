package keysweb

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/permit"
	keysview "github.com/saltern/saltern/templ/keys"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/page"
)

func (h Handlers) listOnboardings(r *page.Request) error {
	return h.renderOnboardings(r, keysview.OnboardingForm{}, nil)
}

func (h Handlers) renderOnboardings(r *page.Request, form keysview.OnboardingForm, refusal error) error {
	lists, err := h.Keys.Onboardings(r.Context(), r.Actor)
	if err != nil {
		return err
	}
	form.Masters = r.Masters()
	return r.Render(page.Page{Title: "Onboard hosts", Refusal: refusal, URL: "/keys/onboarding", Content: keysview.Onboardings(form, lists)})
}

func (h Handlers) createOnboarding(r *page.Request) error {
	upload, err := uploadedHostList(r)
	var id int64
	if err == nil {
		id, err = h.Keys.Onboard(r.Context(), r.Actor, upload)
	}
	switch {
	case err == nil:
		return r.Redirect(keysview.OnboardingPath(id))
	case fault.Is(err, fault.Internal) || !r.Actor.CanSome(permit.AcceptKey):
		return err
	}
	form := keysview.OnboardingForm{Master: r.Form.Get("master"), Hosts: r.Form.Get("hosts")}
	return h.renderOnboardings(r, form, err)
}

func uploadedHostList(r *page.Request) (keys.HostList, error) {
	upload := keys.HostList{Master: r.Form.Get("master"), Content: []byte(r.Form.Get("hosts"))}
	file, header, err := r.FormFile("file")
	if errors.Is(err, http.ErrMissingFile) || errors.Is(err, http.ErrNotMultipart) {
		return upload, nil
	}
	if err != nil {
		return upload, fmt.Errorf("open the upload: %w", err)
	}
	defer func() { _ = file.Close() }()
	if strings.TrimSpace(r.Form.Get("hosts")) != "" {
		return upload, fault.New(fault.Invalid, "two_lists", "Paste a list or choose a file, but not both.")
	}
	upload.Name = header.Filename
	if upload.Content, err = io.ReadAll(file); err != nil {
		return upload, fmt.Errorf("read the upload: %w", err)
	}
	return upload, nil
}

func (h Handlers) showOnboarding(r *page.Request) error {
	review, err := h.Keys.Review(r.Context(), r.Actor, r.ID())
	if err != nil {
		return err
	}
	hosts := review.Select(keys.Verdict(r.Form.Get("verdict")), keys.Stage(r.Form.Get("stage")), r.Form.Get("q"))
	view := keysview.OnboardingView{Review: review, List: r.List()}
	view.List.Total = len(hosts)
	view.Shown = ui.Rows(view.List, hosts)
	return r.Show(review.Name, keysview.Onboarding(view), keys.Topic, fleet.TopicMinions)
}

func (h Handlers) acceptMatches(r *page.Request) error {
	id := r.ID()
	path := keysview.OnboardingPath(id)
	results, err := h.Keys.AcceptMatches(r.Context(), r.Actor, id, r.Form.Get("token"))
	if err != nil {
		return r.Back(path, "", err)
	}
	var missed []string
	for _, result := range results {
		if result.Problem != nil {
			missed = append(missed, result.ID)
		}
	}
	if len(missed) > 0 {
		return r.Back(path, "", fault.New(fault.Conflict, "partly_accepted", "Accepted %s of %s. See the rows of %s.",
			ui.Number(len(results)-len(missed)), ui.Count(len(results), "key"), fault.Names(missed)))
	}
	return r.Back(path, "Accepted "+ui.Count(len(results), "key")+".", nil)
}

func (h Handlers) setUpOnboarded(r *page.Request) error {
	path := keysview.OnboardingPath(r.ID())
	review, err := h.Keys.Review(r.Context(), r.Actor, r.ID())
	if err != nil {
		return r.Back(path, "", err)
	}
	names := review.ToSetUp()
	return r.Back(path, "Setting up "+ui.Count(len(names), "host")+". A scan follows.", h.Patch.SetUp(r.Context(), r.Actor, names))
}

func (h Handlers) discardOnboarding(r *page.Request) error {
	return r.GoTo("/keys/onboarding", "The list is discarded. No key has changed.", h.Keys.Discard(r.Context(), r.Actor, r.ID()))
}
