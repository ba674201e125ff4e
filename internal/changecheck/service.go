package changecheck

import (
	"context"
	"net/http"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/seal"
)

// Topic is signalled when the settings change.
const Topic postgres.Topic = "change_check"

// resource names the settings in the audit log, and is the place that the secret is sealed for.
const resource = "settings:change_check"

// Service keeps the check's settings, and makes its calls.
type Service struct {
	db    *postgres.DB
	audit *audit.Log
	key   seal.Key
}

// NewService returns the service.
func NewService(db *postgres.DB, log *audit.Log, key seal.Key) *Service {
	return &Service{db, log, key}
}

type stored struct {
	Settings
	Sealed []byte `json:"sealed"`
}

func setting() postgres.Setting[stored] {
	return postgres.Setting[stored]{Name: "change_check", Default: stored{Settings: Settings{}.tidied()}}
}

// Saved is the settings, and what may be known of the secret.
type Saved struct {
	Settings
	HasSecret  bool `json:"has_secret"`
	Unreadable bool `json:"secret_unreadable" doc:"The secret was stored under another secret key, so every answer is no."`
}

// Draft is an edit.
type Draft struct {
	Settings
	Secret      string `json:"secret,omitempty" writeOnly:"true" doc:"Leave it out to keep the stored one, unless the URL's host changes."`
	ClearSecret bool   `json:"clear_secret,omitempty"`
}

// Get needs edit:settings.
func (s *Service) Get(ctx context.Context, actor permit.Actor) (Saved, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return Saved{}, err
	}
	saved, err := setting().Get(ctx, s.db)
	_, openErr := saved.secret(s.key)
	return Saved{saved.Settings, saved.Sealed != nil, openErr != nil}, err
}

// Set needs edit:settings. It binds rollouts that are confirmed already, from their next start.
func (s *Service) Set(ctx context.Context, actor permit.Actor, draft Draft) error {
	next, secret := stored{Settings: draft.tidied()}, strings.TrimSpace(draft.Secret)
	action := audit.Action{Name: "settings.change_check.update", Resource: resource}
	return s.audit.Change(ctx, actor, permit.EditSettings, &action, Topic, func(tx pgx.Tx) error {
		if err := next.check(); err != nil {
			return err
		}
		before, err := setting().Lock(ctx, tx)
		if err != nil {
			return err
		}
		if err := revision.Check(ctx, before.Fields()); err != nil {
			return err
		}
		switch {
		case !prose.IsOneLine(secret, maxSecretLength):
			return invalid("The secret is one line of at most %d characters.", maxSecretLength)
		case secret != "" && draft.ClearSecret:
			return invalid("Give a new secret or remove the old one, not both.")
		case secret != "":
			if next.Sealed, err = s.key.Seal(ctx, tx, resource, []byte(secret)); err != nil {
				return err
			}
		case draft.ClearSecret || next.URL == "":
		case before.Sealed != nil && before.Host() != next.Host():
			return invalid("The host has changed. Enter the secret again or remove it, so that it is never sent where it was not meant to go.")
		default:
			next.Sealed = before.Sealed
		}
		if next.Sealed == nil && next.URL != "" && next.Username+next.Header != "" {
			return invalid("Give the secret that goes with the user name or the header.")
		}
		// The query is left out, in case someone has put a key in it.
		address, _, _ := strings.Cut(next.URL, "?")
		action.Args = map[string]any{"enabled": next.Enabled, "address": address, "conditions": next.Conditions,
			"username": next.Username, "header": next.Header, "own_ca": next.CA != "", "sign_in_changed": secret != "" || draft.ClearSecret}
		return setting().Set(ctx, tx, next)
	})
}

// Enabled reports whether rollouts need a yes. It makes no call.
func Enabled(ctx context.Context, conn postgres.Conn) (bool, error) {
	saved, err := setting().Get(ctx, conn)
	return saved.Enabled, err
}

// Unreadable reports whether there is a secret that key does not open.
func Unreadable(ctx context.Context, conn postgres.Conn, key seal.Key) (bool, error) {
	saved, err := setting().Get(ctx, conn)
	_, openErr := saved.secret(key)
	return openErr != nil, err
}

// Ask makes the call, unless the check is off. It can take seconds, so the caller must hold no lock.
func (s *Service) Ask(ctx context.Context, reference string) (Verdict, error) {
	saved, err := setting().Get(ctx, s.db)
	switch {
	case err != nil:
		return Verdict{}, err
	case !saved.Enabled:
		return Verdict{Answer: NotAsked}, nil
	}
	return saved.ask(ctx, s.key, reference), nil
}

// Try makes the call with the saved settings, even while the check is off. It needs edit:settings, and is audited.
func (s *Service) Try(ctx context.Context, actor permit.Actor, reference string) (Verdict, error) {
	action := audit.Action{Name: "settings.change_check.test", Resource: resource}
	if err := actor.Require(permit.EditSettings); err != nil {
		return Verdict{}, s.audit.Refuse(ctx, actor, action, err)
	}
	if reference = strings.TrimSpace(reference); reference == "" || !prose.IsOneLine(reference, maxLineLength) {
		return Verdict{}, s.audit.Refuse(ctx, actor, action, invalid("Give a change reference to try, in one line of at most %d characters.", maxLineLength))
	}
	saved, err := setting().Get(ctx, s.db)
	if err != nil {
		return Verdict{}, err
	}
	verdict := Verdict{NoAnswer, "No check is set up yet."}
	if saved.URL != "" {
		verdict = saved.ask(ctx, s.key, reference)
	}
	action.ChangeReference = reference
	outcome := audit.Outcome{Result: audit.Succeeded, Code: http.StatusOK, Message: verdict.Words}
	return verdict, s.audit.Record(context.WithoutCancel(ctx), s.db, actor, action, outcome)
}

func (s stored) secret(key seal.Key) (string, error) {
	if s.Sealed == nil {
		return "", nil
	}
	opened, err := key.Open(resource, s.Sealed)
	return string(opened), err
}
