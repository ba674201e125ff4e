package compliance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// NoGroup as a Filter's Group selects the minions that are in none.
const NoGroup int64 = -1

// lateAnswers is how long after its end a day can still change: a scan is dated by when it was asked for.
const lateAnswers = time.Hour

// Filter says which day and minions a question is about. The zero value is everyone, now.
type Filter struct {
	Day   Day
	Group int64
}

// Group is a group as it was named on the day asked about.
type Group struct {
	ID   int64
	Name string
	// DeletedAt is set if it no longer exists. Earlier days can still be asked about.
	DeletedAt *time.Time
}

// Subject says what an answer is about.
type Subject struct {
	Calendar
	Day Day
	// At is the moment answered for: the last of a Past day, or else the present.
	At   time.Time
	Past bool
	// Group is zero for everyone.
	Group Group
	// CatchingUp says that so much has just changed that some verdicts are still the earlier ones.
	CatchingUp bool
}

// question is a Filter that has been checked.
type question struct {
	Subject
	record recordState
	scope  []string
	groups []Group
	// everyGroup says that the reader may know of groups that hold none of their minions.
	everyGroup bool
}

func (s *Service) ask(ctx context.Context, actor permit.Actor, filter Filter) (q question, err error) {
	if err := actor.Require(permit.ViewCompliance); err != nil {
		return q, err
	}
	if q.record, err = s.catchUp(ctx); err != nil {
		return q, err
	}
	q.everyGroup = fleet.SeesEveryGroup(actor, permit.ViewCompliance)
	q.scope, q.Calendar, q.CatchingUp = actor.Scope(permit.ViewCompliance), q.record.Calendar, q.record.Behind >= judgedAtOnce
	if q.At, q.Past, err = q.record.moment(filter.Day); err != nil {
		return q, err
	}
	if q.Day = q.Today; q.Past {
		q.Day, q.Zone, q.CatchingUp = filter.Day, q.eraAt(q.At).zone, false
	}
	switch filter.Group {
	case 0:
	case NoGroup:
		q.Group = q.group(NoGroup)
	default:
		if err := s.nameGroups(ctx, &q); err != nil {
			return q, err
		}
		if q.Group = q.group(filter.Group); q.Group.ID == 0 {
			return q, fault.New(fault.NotFound, "unknown_group", "There is no such group.")
		}
	}
	return q, nil
}

// nameGroups reads every group there ever was that the reader may know of, if q lacks them.
func (s *Service) nameGroups(ctx context.Context, q *question) (err error) {
	if q.groups != nil {
		return nil
	}
	rows, _ := s.DB.Query(ctx, "SELECT g.id, "+groupNameAt+", g.deleted_at FROM groups g ORDER BY lower("+groupNameAt+"), g.id", q.At)
	if q.groups, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Group]); err != nil {
		return fmt.Errorf("read the groups: %w", err)
	}
	if q.everyGroup {
		return nil
	}
	v, err := s.viewOf(ctx, question{Subject: Subject{At: q.At, Past: q.Past}, record: q.record, scope: q.scope})
	if err != nil {
		return err
	}
	visible := v.byState.All()
	q.groups = slices.DeleteFunc(q.groups, func(group Group) bool { return !v.groups.Of(group.ID).Intersects(visible) })
	return nil
}

func (q question) group(id int64) Group {
	if id == NoGroup {
		return Group{ID: NoGroup, Name: "No group"}
	}
	if at := slices.IndexFunc(q.groups, func(group Group) bool { return group.ID == id }); at >= 0 {
		return q.groups[at]
	}
	return Group{}
}

// Groups returns the groups that a Filter for a day can name, as they were named then.
// It includes those that were deleted later.
func (s *Service) Groups(ctx context.Context, actor permit.Actor, day Day) ([]Group, error) {
	q, err := s.ask(ctx, actor, Filter{Day: day})
	if err != nil {
		return nil, err
	}
	err = s.nameGroups(ctx, &q)
	return slices.DeleteFunc(q.groups, func(group Group) bool { return group.DeletedAt != nil && !group.DeletedAt.After(q.At) }), err
}

// narrow requires the minion m to be in scope, and its period p to be in the group.
func (q question) narrow(filter *postgres.Filter) {
	filter.Scope("m.id", q.scope)
	if q.Group.ID == NoGroup {
		filter.Add("p.groups = '{}'")
	} else if q.Group.ID != 0 {
		filter.Add(filter.Param(q.Group.ID) + "::bigint = ANY(p.groups)")
	}
}

// horizon is the latest start of a period that counts. For the present it allows
// for the clock of the replica that wrote the period being ahead of this one's.
func (q question) horizon() time.Time {
	if q.Past {
		return q.At
	}
	return q.At.Add(oneDay)
}
