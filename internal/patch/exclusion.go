package patch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// MaxReasonLength is the most characters in the reason for an exclusion or a mirror.
const MaxReasonLength = 500

// Exclusion keeps packages out of rollouts, on either a group or a minion.
type Exclusion struct {
	ID int64
	// Pattern is a shell glob for a package's name, name:arch or source package. After "=" it may have the one version that is excluded.
	Pattern, Reason string
	Group           string
	Minion          fleet.Name
	CreatedBy       string
	CreatedAt       time.Time
	// AllowNoMatch has a new one saved even if it matches no package that is installed there.
	AllowNoMatch bool
}

func (e Exclusion) covers(update Update) bool {
	return Excludes(e.Pattern, update.Package, update.Source, update.Candidate)
}

func (e Exclusion) check() error {
	if err := checkExclusion(e.Pattern); err != nil {
		return err
	}
	if (e.Group == "") == (e.Minion.ID == "") {
		return fault.New(fault.Invalid, "bad_target", "Choose either a group or a minion.")
	}
	return checkReason(e.Reason)
}

func checkReason(reason string) error {
	if reason == "" || utf8.RuneCountInString(reason) > MaxReasonLength {
		return fault.New(fault.Invalid, "bad_reason", "Give a reason of at most %d characters.", MaxReasonLength)
	}
	return nil
}

func (e Exclusion) action(verb string) audit.Action {
	action := audit.Action{Name: "exclusion." + verb, Resource: "exclusion:" + e.Pattern, Master: e.Minion.Master,
		Args: map[string]any{"reason": e.Reason, "group": e.Group}}
	if e.Minion.ID != "" {
		action.Minions = []string{e.Minion.ID}
	}
	return action
}

// Exclude adds an exclusion and returns its id. It needs edit:settings.
func (s *Service) Exclude(ctx context.Context, actor permit.Actor, exclusion Exclusion) (id int64, err error) {
	exclusion.Pattern, exclusion.Reason = strings.TrimSpace(exclusion.Pattern), postgres.Text(strings.TrimSpace(exclusion.Reason))
	action := exclusion.action("add")
	row, err := s.exclusionRow(ctx, actor, exclusion)
	if err == nil && !exclusion.AllowNoMatch {
		var coverage Coverage
		coverage, err = s.CoverageOf(ctx, actor, exclusion)
		err = cmp.Or(err, coverage.Require())
	}
	if err != nil {
		return 0, s.Audit.Refuse(ctx, actor, action, err)
	}
	err = s.Audit.Change(ctx, actor, permit.EditSettings, &action, TopicSettings, func(tx pgx.Tx) (err error) {
		if id, err = store.New(tx).InsertExclusion(ctx, row); postgres.IsDuplicate(err) {
			return fault.New(fault.Conflict, "duplicate", "%s is already excluded there.", exclusion.Pattern)
		}
		return err
	})
	return id, err
}

func (s *Service) exclusionRow(ctx context.Context, actor permit.Actor, e Exclusion) (store.InsertExclusionParams, error) {
	row := store.InsertExclusionParams{Pattern: e.Pattern, Reason: e.Reason, CreatedBy: actor.Username, FromAt: s.Now()}
	if err := actor.Require(permit.EditSettings); err != nil {
		return row, err
	}
	if err := e.check(); err != nil {
		return row, err
	}
	if e.Group == "" {
		minions, err := s.fleet.Resolve(ctx, actor, []fleet.Name{e.Minion})
		if err == nil {
			row.MinionRef = &minions[0].Ref
		}
		return row, err
	}
	id, err := groupNamed(ctx, s.DB, e.Group)
	row.GroupID = &id
	return row, err
}

// CoverageOf tries an exclusion that is not saved on its minion or group, or on all minions if it has neither. It needs edit:settings.
func (s *Service) CoverageOf(ctx context.Context, actor permit.Actor, e Exclusion) (Coverage, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return Coverage{}, err
	}
	var refs []int64
	switch {
	case e.Minion.ID != "":
		minions, err := s.fleet.Resolve(ctx, actor, []fleet.Name{e.Minion})
		if err != nil {
			return Coverage{}, err
		}
		refs = []int64{minions[0].Ref}
	case e.Group != "":
		id, err := groupNamed(ctx, s.DB, e.Group)
		if err != nil {
			return Coverage{}, err
		}
		members, err := store.New(s.DB).GroupMembers(ctx, id)
		if err != nil {
			return Coverage{}, fmt.Errorf("list the group's members: %w", err)
		}
		refs = append([]int64{}, members...)
	}
	if err := checkExclusion(strings.TrimSpace(e.Pattern)); err != nil {
		return Coverage{}, err
	}
	glob, _, _ := strings.Cut(e.Pattern, "=")
	return s.Coverage(ctx, actor, glob, refs)
}

func groupNamed(ctx context.Context, conn postgres.Conn, name string) (int64, error) {
	id, err := store.New(conn).GroupNamed(ctx, postgres.Text(name))
	if postgres.IsNoRows(err) {
		return 0, fault.New(fault.Invalid, "unknown_group", "There is no group %q.", name)
	}
	if err != nil {
		return 0, fmt.Errorf("find the group: %w", err)
	}
	return id, nil
}

// RemoveExclusion ends an exclusion. It needs edit:settings.
func (s *Service) RemoveExclusion(ctx context.Context, actor permit.Actor, id int64) error {
	return s.removeExclusions(ctx, actor, id, func(a, b Exclusion) bool { return a.ID == b.ID })
}

// RemoveAlike is RemoveExclusion for one and all in the actor's view that are Alike.
func (s *Service) RemoveAlike(ctx context.Context, actor permit.Actor, id int64) error {
	return s.removeExclusions(ctx, actor, id, Exclusion.Alike)
}

// Alike reports whether two exclusions are the same but for their minions, as those that going back adds are.
func (e Exclusion) Alike(other Exclusion) bool {
	return e.Pattern == other.Pattern && e.Group == other.Group && e.Minion.Master == other.Minion.Master &&
		e.Reason == other.Reason && e.CreatedBy == other.CreatedBy && e.CreatedAt.Equal(other.CreatedAt)
}

func (s *Service) removeExclusions(ctx context.Context, actor permit.Actor, id int64, goTogether func(a, b Exclusion) bool) error {
	action := audit.Action{Name: "exclusion.remove", Resource: "exclusion:" + strconv.FormatInt(id, 10)}
	notFound := fault.New(fault.NotFound, "not_found", "There is no such exclusion.")
	exclusions, err := s.Exclusions(ctx, actor)
	if err != nil {
		return s.Audit.Refuse(ctx, actor, action, err)
	}
	i := slices.IndexFunc(exclusions, func(e Exclusion) bool { return e.ID == id })
	if i < 0 {
		return s.Audit.Refuse(ctx, actor, action, notFound)
	}
	chosen := slicex.Filter(exclusions, func(e Exclusion) bool { return goTogether(e, exclusions[i]) })
	if action = exclusions[i].action("remove"); len(chosen) > 1 {
		action.Minions = slicex.Map(chosen, func(e Exclusion) string { return e.Minion.ID })
	}
	return s.Audit.Change(ctx, actor, permit.EditSettings, &action, TopicSettings, func(tx pgx.Tx) error {
		ended, err := store.New(tx).EndExclusions(ctx, store.EndExclusionsParams{Ids: slicex.Map(chosen, func(e Exclusion) int64 { return e.ID }), Now: s.Now()})
		if err == nil && ended == 0 {
			return notFound
		}
		return err
	})
}

// Exclusions lists those in force, less any on a minion that the actor may not view. It needs edit:settings.
func (s *Service) Exclusions(ctx context.Context, actor permit.Actor) ([]Exclusion, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return nil, err
	}
	rows, err := store.New(s.DB).Exclusions(ctx, actor.Scope(permit.ViewMinion))
	if err != nil {
		return nil, fmt.Errorf("list the exclusions: %w", err)
	}
	return slicex.Map(rows, func(row store.ExclusionsRow) Exclusion {
		return Exclusion{ID: row.ID, Pattern: row.Pattern, Reason: row.Reason, Group: row.GroupName, Minion: fleet.Name{Master: row.Master, ID: row.Minion},
			CreatedBy: row.CreatedBy, CreatedAt: row.FromAt}
	}), nil
}

func (s *Service) exclusionsOn(ctx context.Context, refs []int64) (map[int64][]Exclusion, error) {
	rows, err := store.New(s.DB).ExclusionsOn(ctx, refs)
	if err != nil {
		return nil, fmt.Errorf("read the exclusions: %w", err)
	}
	exclusions := map[int64][]Exclusion{}
	for _, row := range rows {
		exclusions[row.MinionRef] = append(exclusions[row.MinionRef], Exclusion{ID: row.ID, Pattern: row.Pattern, Reason: row.Reason, Group: row.GroupName})
	}
	return exclusions, nil
}

// ExcludedPatterns returns, sorted, the patterns of what must be
// left alone on each minion, for Excludes and for the formula. A minion that has none is absent.
func (s *Service) ExcludedPatterns(ctx context.Context, refs []int64) (map[int64][]string, error) {
	rows, err := store.New(s.DB).ExcludedPatterns(ctx, store.ExcludedPatternsParams{Refs: refs, KnowsVersions: int32(ability.Remedy)})
	if err != nil {
		return nil, fmt.Errorf("read the exclusions: %w", err)
	}
	patterns := map[int64][]string{}
	for _, row := range rows {
		patterns[row.MinionRef] = append(patterns[row.MinionRef], row.Pattern)
	}
	return patterns, nil
}

// withoutVersion drops what a plan adds to the key of a package that is installed several times.
func withoutVersion(key string) string {
	key, _, _ = strings.Cut(key, "@")
	return key
}

// GroupAttachments are the exclusions on groups.
func GroupAttachments(ctx context.Context, conn postgres.Conn, _ time.Time) ([]group.Attachment, error) {
	return group.ReadAttachments(ctx, conn, "Packages are excluded on %s, and deleting it would let rollouts upgrade them. Remove its exclusions in Settings → Patching first.",
		"SELECT group_id, 'the exclusion of ' || pattern FROM exclusions WHERE until_at IS NULL AND group_id IS NOT NULL")
}
