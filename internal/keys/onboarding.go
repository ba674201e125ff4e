package keys

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/hostlist"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

const maxNameBytes = 200

// Onboarding is a list of hosts that are expected on one master.
type Onboarding struct {
	ID           int64
	Master, Name string
	CreatedBy    string
	CreatedAt    time.Time
	// Notes say how the list was read.
	Notes []string
	Size  int
}

// HostList is a pasted text or an uploaded file.
type HostList struct {
	// Master may be empty if there is only one.
	Master, Name string
	Content      []byte
}

// Onboard reads and stores a list of expected hosts, and returns its id. It
// accepts no key, but needs view:key and accept:key on every id in the list.
func (s *Service) Onboard(ctx context.Context, actor permit.Actor, upload HostList) (id int64, err error) {
	name := postgres.Clip(upload.Name, maxNameBytes)
	if name == "" {
		name = "Pasted list"
	}
	action := audit.Action{Name: "onboarding.create", Resource: "onboarding:new", Master: upload.Master}
	master, list, err := s.readList(actor, upload)
	if err != nil {
		// The reason can quote the list, which not every reader of the log may see.
		known := fault.From(err)
		_ = s.audit.Refuse(ctx, actor, action, fault.New(known.Kind, known.Code, "The list was refused: %s.", known.Code))
		return 0, err
	}
	err = s.db.Tx(ctx, func(tx pgx.Tx) error {
		if err := tx.QueryRow(ctx, "INSERT INTO onboardings (master, name, notes, created_by, created_at) VALUES ($1, $2, $3, $4, $5) RETURNING id",
			master, name, postgres.Texts(list.Notes), actor.Username, s.now()).Scan(&id); err != nil {
			return err
		}
		if _, err := tx.CopyFrom(ctx, pgx.Identifier{"onboarding_hosts"}, []string{"onboarding_id", "id", "line", "fingerprint"},
			pgx.CopyFromSlice(len(list.Hosts), func(i int) ([]any, error) {
				return []any{id, postgres.Text(list.Hosts[i].ID), list.Hosts[i].Line, list.Hosts[i].Fingerprint}, nil
			})); err != nil {
			return err
		}
		if err := postgres.Signal(ctx, tx, Topic); err != nil {
			return err
		}
		action.Resource, action.Master, action.Minions = onboardingResource(id), master, idsOf(list.Hosts)
		action.Args = map[string]any{"name": name, "hosts": len(list.Hosts)}
		return s.audit.Record(ctx, tx, actor, action, audit.Success(""))
	})
	if err != nil {
		return 0, fmt.Errorf("store the list of hosts: %w", err)
	}
	return id, nil
}

func (s *Service) readList(actor permit.Actor, upload HostList) (master string, list hostlist.List, err error) {
	if err := actor.Require(permit.AcceptKey); err != nil {
		return "", list, err
	}
	masters, err := s.masters.Select(upload.Master)
	if err != nil {
		return "", list, err
	}
	if len(masters) != 1 {
		return "", list, conflict("ambiguous_master", "Say which master the hosts will join.")
	}
	if list, err = hostlist.Read(upload.Content); err != nil {
		return "", list, err
	}
	for _, right := range []permit.Right{permit.ViewKey, permit.AcceptKey} {
		if err := actor.Require(right, idsOf(list.Hosts)...); err != nil {
			return "", list, err
		}
	}
	return masters[0], list, nil
}

func idsOf(hosts []hostlist.Host) []string {
	return slicex.Map(hosts, func(host hostlist.Host) string { return host.ID })
}

func onboardingResource(id int64) string {
	return "onboarding:" + strconv.FormatInt(id, 10)
}

// Onboardings returns, newest first, the lists whose every id the actor may view.
func (s *Service) Onboardings(ctx context.Context, actor permit.Actor) ([]Onboarding, error) {
	return s.onboardings(ctx, actor, nil)
}

func (s *Service) onboardings(ctx context.Context, actor permit.Actor, only *int64) ([]Onboarding, error) {
	if err := actor.Require(permit.ViewKey); err != nil {
		return nil, err
	}
	rows, _ := s.db.Query(ctx, `
		SELECT o.id, o.master, o.name, o.created_by, o.created_at, o.notes, count(*)
		FROM onboardings o JOIN onboarding_hosts h ON h.onboarding_id = o.id
		WHERE o.master = ANY($1) AND ($2::bigint IS NULL OR o.id = $2)
		GROUP BY o.id HAVING bool_and(h.id ~ ALL($3::text[])) ORDER BY o.id DESC`, s.masters.Names(), only, actor.Scope(permit.ViewKey))
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Onboarding])
	if err != nil {
		return nil, fmt.Errorf("list onboardings: %w", err)
	}
	return found, nil
}

func (s *Service) onboarding(ctx context.Context, actor permit.Actor, id int64) (Onboarding, error) {
	found, err := s.onboardings(ctx, actor, &id)
	if err != nil {
		return Onboarding{}, err
	}
	if len(found) == 0 {
		return Onboarding{}, fault.New(fault.NotFound, "not_found", "There is no such list of hosts.")
	}
	return found[0], nil
}

// Discard forgets a list and leaves every key as it is. It needs accept:key on the list's ids.
func (s *Service) Discard(ctx context.Context, actor permit.Actor, id int64) error {
	action := audit.Action{Name: "onboarding.discard", Resource: onboardingResource(id)}
	onboarding, err := s.onboarding(ctx, actor, id)
	if err != nil {
		return s.audit.Refuse(ctx, actor, action, err)
	}
	action.Master = onboarding.Master
	if err := s.db.QueryRow(ctx, "SELECT array_agg(id) FROM onboarding_hosts WHERE onboarding_id = $1", id).Scan(&action.Minions); err != nil {
		return fmt.Errorf("read the list's ids: %w", err)
	}
	if err := actor.Require(permit.AcceptKey, action.Minions...); err != nil {
		return s.audit.Refuse(ctx, actor, action, err)
	}
	return s.db.Tx(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "DELETE FROM onboardings WHERE id = $1", id); err != nil {
			return fmt.Errorf("delete the list: %w", err)
		}
		if err := postgres.Signal(ctx, tx, Topic); err != nil {
			return err
		}
		return s.audit.Record(ctx, tx, actor, action, audit.Success(""))
	})
}
