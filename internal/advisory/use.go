package advisory

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/schedule"
)

const auditResource = "settings:feeds"

// consent says which public addresses an admin has allowed. It is apart from the
// use, so that removing a flag neither starts calls to the internet nor lifts a deadline.
type consent struct{ OSV, KEV bool }

func storedConsent() postgres.Setting[consent] {
	return postgres.Setting[consent]{Name: "advisory.public"}
}

// ReadUse returns what is done with the feeds.
func (s *Service) ReadUse(ctx context.Context) (Use, error) { return storedUse().Get(ctx, s.db) }

// Start turns the feeds On if one has a flag, and schedules their fetching.
func (s *Service) Start(ctx context.Context) error {
	return s.db.Tx(ctx, func(tx pgx.Tx) error {
		was, allowed, err := lockUse(ctx, tx)
		if err != nil {
			return err
		}
		use, still := was, consent{allowed.OSV && s.osv.given == nil, allowed.KEV && s.kev.given == nil}
		// The catalogue's flag does not end a trial of the vendors' feeds.
		if s.osv.given != nil || s.kev.given != nil && was == Off {
			use = On
		}
		if use == was && still == allowed {
			return wake(ctx, tx, use)
		}
		action := audit.Action{Name: "feeds.configure", Resource: auditResource, Args: map[string]any{"use": use, "was": was}}
		for flag, given := range map[string]*source{"osv_url": s.osv.given, "kev_url": s.kev.given} {
			if given != nil {
				action.Args[flag] = given.String()
			}
		}
		if err := s.audit.Record(ctx, tx, permit.System(), action, audit.Success("")); err != nil {
			return err
		}
		if err := storeUse(ctx, tx, use, still); err != nil {
			return err
		}
		return postgres.Signal(ctx, tx, Topic)
	})
}

// Get allows the public address of each feed that has no flag, and starts fetching. Unless
// vendors' advisories count already, it begins a Trial. It needs edit:settings.
func (s *Service) Get(ctx context.Context, actor permit.Actor) error {
	allowed := consent{s.osv.given == nil, s.kev.given == nil}
	action := audit.Action{Name: "feeds.get", Resource: auditResource, Args: map[string]any{"public_osv": allowed.OSV, "public_kev": allowed.KEV}}
	return s.audit.Change(ctx, actor, permit.EditSettings, &action, Topic, func(tx pgx.Tx) error {
		use, had, err := lockUse(ctx, tx)
		if err != nil {
			return err
		}
		coverage, err := ReadCoverage(ctx, tx)
		if err != nil {
			return err
		}
		if action.Args["was"] = use; use == Off || allowed.OSV && !had.OSV && len(coverage.Releases) == 0 {
			use = Trial
		}
		action.Args["use"] = use
		if err := storeUse(ctx, tx, use, allowed); err != nil {
			return err
		}
		return askAgain(ctx, tx, false)
	})
}

// SetUse allows no public address, and Off takes back those that were allowed. The data stays. It needs edit:settings.
func (s *Service) SetUse(ctx context.Context, actor permit.Actor, use Use) error {
	action := audit.Action{Name: "feeds.configure", Resource: auditResource, Args: map[string]any{"use": postgres.Clip(string(use), maxNameLength)}}
	return s.audit.Change(ctx, actor, permit.EditSettings, &action, Topic, func(tx pgx.Tx) error {
		if use != Off && use != Trial && use != On {
			return fault.New(fault.Invalid, "bad_use", "The feeds are %s, %s or %s.", Off, Trial, On)
		}
		was, allowed, err := lockUse(ctx, tx)
		if err != nil {
			return err
		}
		if action.Args["was"] = was; use == Off {
			allowed = consent{}
		}
		return storeUse(ctx, tx, use, allowed)
	})
}

// Check has every feed fetched within seconds. With acceptSmaller, one that was
// refused for having shrunk is taken as it is, once. It needs edit:settings.
func (s *Service) Check(ctx context.Context, actor permit.Actor, acceptSmaller bool) error {
	action := audit.Action{Name: "feeds.check", Resource: auditResource, Args: map[string]any{"accept_smaller": acceptSmaller}}
	return s.audit.Change(ctx, actor, permit.EditSettings, &action, Topic, func(tx pgx.Tx) error {
		use, err := storedUse().Get(ctx, tx)
		if err != nil {
			return err
		}
		if use == Off {
			return fault.New(fault.Conflict, "feeds_off", "The feeds are off, so there is nothing to check. Get advisories first.")
		}
		return askAgain(ctx, tx, acceptSmaller)
	})
}

func askAgain(ctx context.Context, tx pgx.Tx, acceptSmaller bool) error {
	if _, err := tx.Exec(ctx, "UPDATE feeds SET asked = '', may_shrink = may_shrink OR shrunk AND $1", acceptSmaller); err != nil {
		return fmt.Errorf("ask for the feeds: %w", err)
	}
	return nil
}

func lockUse(ctx context.Context, tx pgx.Tx) (use Use, allowed consent, err error) {
	if use, err = storedUse().Lock(ctx, tx); err == nil {
		allowed, err = storedConsent().Get(ctx, tx)
	}
	return use, allowed, err
}

func storeUse(ctx context.Context, tx pgx.Tx, use Use, allowed consent) error {
	if err := storedUse().Set(ctx, tx, use); err != nil {
		return err
	}
	if err := storedConsent().Set(ctx, tx, allowed); err != nil {
		return err
	}
	return wake(ctx, tx, use)
}

func wake(ctx context.Context, tx pgx.Tx, use Use) error {
	if use == Off {
		return nil
	}
	return schedule.Wake(ctx, tx, taskWatch, "")
}
