package keys

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// Verdict says how a host in a list compares with the master's keys.
type Verdict string

// The verdicts.
const (
	// WrongFingerprint means that the id has a key, but not the one in the list.
	WrongFingerprint Verdict = "wrong_fingerprint"
	// Blocked means that the key is rejected or denied, or that the id's other key is in the way.
	Blocked Verdict = "blocked"
	// Unexpected is a pending key that the list does not name.
	Unexpected Verdict = "unexpected"
	// Unverified is a pending key whose id is in the list, without a fingerprint.
	Unverified Verdict = "unverified"
	// Match is a pending key whose id and fingerprint are in the list.
	Match   Verdict = "match"
	NotSeen Verdict = "not_seen"
	Joined  Verdict = "accepted"
)

// Verdicts returns every verdict, the most worrying first.
func Verdicts() []Verdict {
	return []Verdict{WrongFingerprint, Blocked, Unexpected, Unverified, Match, NotSeen, Joined}
}

// Stage is how far a host has come since its key was accepted.
type Stage string

// The stages.
const (
	ScanFailed Stage = "scan_failed"
	Waiting    Stage = "waiting"
	NeedsSetup Stage = "needs_setup"
	SettingUp  Stage = "setting_up"
	Answered   Stage = "answered"
	Scanned    Stage = "scanned"
)

// Stages returns every stage, the most worrying first.
func Stages() []Stage { return []Stage{ScanFailed, Waiting, NeedsSetup, SettingUp, Answered, Scanned} }

// Host is an expected host, or an unexpected key.
type Host struct {
	ID string
	// Line and Expected, the fingerprint, are from the list.
	Line     int
	Expected string
	// Outcome and Message are those of the last try to accept the key from this list, if there was one.
	Outcome audit.Result
	Message string
	// Stage is set for a Joined host, if the actor may view its minion and inventory.
	Stage       Stage
	StageDetail string
	// SetupFailed says that StageDetail is why the last try to set it up failed.
	SetupFailed bool

	Verdict Verdict `db:"-"`
	// Key is the id's key that fits the list best, or nil if it has none.
	Key *Key `db:"-"`
	// Resembles is an id on the other side that differs only in case or domain.
	Resembles string `db:"-"`
}

// Review is a list of expected hosts beside the master's keys as last listed.
type Review struct {
	Onboarding
	// Hosts has the most worrying first.
	Hosts     []Host
	ByVerdict map[Verdict]int
	ByStage   map[Stage]int
}

// Review sorts a list's hosts. It needs view:key on them all, and does not call Salt.
func (s *Service) Review(ctx context.Context, actor permit.Actor, id int64) (Review, error) {
	onboarding, err := s.onboarding(ctx, actor, id)
	if err != nil {
		return Review{}, err
	}
	keys, err := s.List(ctx, actor, Query{Master: onboarding.Master})
	if err != nil {
		return Review{}, err
	}
	hosts, err := s.expectedHosts(ctx, actor, onboarding)
	if err != nil {
		return Review{}, err
	}
	unread, err := s.translateFingerprints(ctx, onboarding, hosts)
	if err != nil {
		return Review{}, err
	}
	if unread {
		onboarding.Notes = append(onboarding.Notes, "A wrong fingerprint here may be a right one: the master does not let Saltern read its keys, "+
			"and Salt 3008.0 to 3008.2 report other fingerprints than minions print. In its external_auth, add this line under '@wheel': "+salt.PrintKeysRight().Line())
	}
	review := Review{onboarding, compare(hosts, keys), map[Verdict]int{}, map[Stage]int{}}
	for _, host := range review.Hosts {
		review.ByVerdict[host.Verdict]++
		if host.Stage != "" {
			review.ByStage[host.Stage]++
		}
	}
	return review, nil
}

// expectedHosts ignores a scan from before the key was accepted, which may be another machine's.
func (s *Service) expectedHosts(ctx context.Context, actor permit.Actor, onboarding Onboarding) ([]Host, error) {
	rows, _ := s.db.Query(ctx, `
		SELECT h.id, h.line, h.fingerprint, h.outcome, h.message,
		       CASE WHEN m.ref IS NULL THEN ''
		            WHEN s.outcome = 'ok' THEN 'scanned'
		            WHEN NOT m.online THEN 'waiting'
		            WHEN s.needs_setup AND (s.requested OR job.id IS NOT NULL) THEN 'setting_up'
		            WHEN s.needs_setup THEN 'needs_setup'
		            WHEN s.outcome IN ('failed', 'unsupported') AND s.failure_kind <> $4 THEN 'scan_failed'
		            ELSE 'answered' END,
		       coalesce(s.failure_text, ''), coalesce(s.failure_kind = $5, false)
		FROM onboarding_hosts h
		LEFT JOIN minions m ON m.master = $2 AND m.id = h.id AND m.bucket = 'accepted' AND m.removed_at IS NULL AND m.id ~ ALL($3::text[])
		LEFT JOIN minion_periods p ON p.minion_ref = m.ref AND p.until_at IS NULL
		LEFT JOIN scans s ON s.minion_ref = m.ref AND s.attempted_at >= greatest(p.from_at, m.key_seen_at)
		LEFT JOIN (SELECT DISTINCT unnest(minions) AS id FROM setup_jobs WHERE master = $2) job ON job.id = h.id
		WHERE h.onboarding_id = $1 ORDER BY h.line`,
		onboarding.ID, onboarding.Master, actor.Scope(permit.ViewMinion, permit.ViewInventory), string(salt.NotReturned), patch.SetupFailed)
	hosts, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Host])
	if err != nil {
		return nil, fmt.Errorf("read the expected hosts: %w", err)
	}
	return hosts, nil
}

// translateFingerprints rewrites an expected fingerprint that is a key's in another form: from
// the master, or with another hash_type. unread says that some key could not be checked so.
func (s *Service) translateFingerprints(ctx context.Context, onboarding Onboarding, hosts []Host) (unread bool, err error) {
	rows, _ := s.db.Query(ctx, `
		SELECT h.id, h.fingerprint, coalesce(p.pem, '') FROM onboarding_hosts h
		JOIN minion_keys k ON k.master = $2 AND k.id = h.id
		LEFT JOIN public_keys p ON p.master = $2 AND p.alias = k.fingerprint
		WHERE h.onboarding_id = $1 AND h.fingerprint <> ''
		  AND NOT EXISTS (SELECT FROM minion_keys o WHERE o.master = $2 AND o.id = h.id AND o.fingerprint = h.fingerprint)`, onboarding.ID, onboarding.Master)
	var id, expected string
	var public salt.PublicKey
	translated := map[string]string{}
	if _, err := pgx.ForEachRow(rows, []any{&id, &expected, &public}, func() error {
		if public == "" {
			unread = true
		} else if public.Matches(expected) {
			translated[id] = public.Fingerprint()
		}
		return nil
	}); err != nil {
		return false, fmt.Errorf("read the expected hosts' keys: %w", err)
	}
	for i, host := range hosts {
		hosts[i].Expected = cmp.Or(translated[host.ID], host.Expected)
	}
	return unread, nil
}

// compare gives each host its verdict, and adds the unexpected keys.
func compare(hosts []Host, keys []Key) []Host {
	unclaimed := slicex.GroupBy(keys, func(key Key) string { return key.ID })
	unseen := map[string]int{}
	for i := range hosts {
		host := &hosts[i]
		host.Key, host.Verdict = judgeHost(host.Expected, unclaimed[host.ID])
		delete(unclaimed, host.ID)
		if host.Verdict != Joined {
			host.Stage, host.StageDetail, host.SetupFailed = "", "", false
		}
		if host.Verdict == NotSeen {
			unseen[shortName(host.ID)] = i
		}
	}
	for _, key := range keys {
		if key.Bucket != salt.Pending || unclaimed[key.ID] == nil {
			continue
		}
		stranger := Host{ID: key.ID, Key: &key, Verdict: Unexpected}
		if i, found := unseen[shortName(key.ID)]; found {
			stranger.Resembles, hosts[i].Resembles = hosts[i].ID, key.ID
		}
		hosts = append(hosts, stranger)
	}
	slices.SortStableFunc(hosts, func(a, b Host) int {
		return cmp.Or(slices.Index(Verdicts(), a.Verdict)-slices.Index(Verdicts(), b.Verdict),
			slices.Index(Stages(), a.Stage)-slices.Index(Stages(), b.Stage), b.oddity()-a.oddity())
	})
	return hosts
}

func judgeHost(expected string, keys []Key) (*Key, Verdict) {
	if len(keys) == 0 {
		return nil, NotSeen
	}
	fit := func(key Key) int {
		if expected != "" && key.Fingerprint != expected {
			return slices.Index(salt.Buckets(), key.Bucket) + len(salt.Buckets())
		}
		return slices.Index(salt.Buckets(), key.Bucket)
	}
	key := slices.MinFunc(keys, func(a, b Key) int { return fit(a) - fit(b) })
	switch {
	case expected != "" && key.Fingerprint != expected:
		return &key, WrongFingerprint
	case key.Bucket == salt.Accepted:
		return &key, Joined
	case key.Bucket != salt.Pending || key.Has(salt.Accepted) || key.Has(salt.Rejected):
		return &key, Blocked
	case expected != "":
		return &key, Match
	case len(key.Others) > 0:
		// Two machines claim the id, and the list cannot say which is ours.
		return &key, Blocked
	}
	return &key, Unverified
}

// oddity brings forward the hosts that have something more to say than their verdict.
func (h Host) oddity() int {
	if h.Message != "" || h.Resembles != "" || h.Key != nil && (h.Key.PreviousFingerprint != "" || len(h.Key.Others) > 0) {
		return 1
	}
	return 0
}

func shortName(id string) string {
	name, _, _ := strings.Cut(strings.ToLower(id), ".")
	return name
}

// Select returns the hosts with a verdict, a stage and text in their id. Empty values select everything.
func (r Review) Select(verdict Verdict, stage Stage, search string) []Host {
	search = strings.ToLower(strings.TrimSpace(search))
	return slicex.Filter(r.Hosts, func(host Host) bool {
		return (verdict == "" || host.Verdict == verdict) && (stage == "" || host.Stage == stage) && strings.Contains(strings.ToLower(host.ID), search)
	})
}

// ToSetUp names the accepted hosts that lack our modules.
func (r Review) ToSetUp() []fleet.Name {
	var names []fleet.Name
	for _, host := range r.Select(Joined, NeedsSetup, "") {
		names = append(names, fleet.Name{Master: r.Master, ID: host.ID})
	}
	return names
}
