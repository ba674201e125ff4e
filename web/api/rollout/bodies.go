package rolloutapi

import (
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
	patchapi "github.com/saltern/saltern/web/api/patch"
)

// RolloutSummary describes a rollout without its minions.
type RolloutSummary struct {
	ID              int64                      `json:"id"`
	Name            *string                    `json:"name"`
	Status          string                     `json:"status" enum:"planning,planned,awaiting_approval,scheduled,running,paused,succeeded,failed,cancelled"`
	Kind            string                     `json:"kind" doc:"What its scope asks for: patch, reboot, restart, repair, hold, release, go_back or remove_kernels."`
	Hold            *string                    `json:"hold" doc:"Why it is paused or waiting, or had nothing to install."`
	HoldCode        waitCode                   `json:"hold_code,omitempty"`
	HoldUntil       *time.Time                 `json:"hold_until"`
	Scope           rollout.Scope              `json:"scope"`
	Options         rollout.Options            `json:"options"`
	ChangeReference *string                    `json:"change_reference"`
	CreatedAt       time.Time                  `json:"created_at"`
	CreatedBy       string                     `json:"created_by"`
	ConfirmedAt     *time.Time                 `json:"confirmed_at"`
	ConfirmedBy     *string                    `json:"confirmed_by"`
	ApprovedAt      *time.Time                 `json:"approved_at"`
	ApprovedBy      *string                    `json:"approved_by"`
	DeclinedBy      *string                    `json:"declined_by" doc:"Set if it is cancelled because an approver declined it."`
	DeclineReason   *string                    `json:"decline_reason"`
	FinishedAt      *time.Time                 `json:"finished_at"`
	MinionCount     int                        `json:"minion_count"`
	Counts          map[rollout.HostStatus]int `json:"counts" doc:"Its minions by status."`
	Follows         *RolloutLink               `json:"follows,omitempty" doc:"The rollout that it was planned from."`
	Rule            *rollout.Rule              `json:"recurrence,omitempty" doc:"The recurring rollout that planned it."`
}

// RolloutLink joins a rollout to one that was planned from it.
type RolloutLink struct {
	ID int64  `json:"id"`
	As string `json:"as" enum:"retry,reboots,promotion,go_back,release"`
}

// RolloutObstacle is what is in the way of a minion that has not started.
type RolloutObstacle struct {
	Why      string     `json:"why" enum:"closed,other_rollout,exclusion_added,order" doc:"A closed minion is outside its windows, or frozen. One with an exclusion added will be skipped. With order, it waits for a chosen canary or an earlier group that is held back."`
	Opens    *time.Time `json:"opens" doc:"When a closed minion can start. Null if no opening is in sight."`
	Patterns []string   `json:"patterns" doc:"The added exclusions that touch its plan."`
}

// RolloutPace is how a plan would be carried out if it were confirmed now.
type RolloutPace struct {
	Options    rollout.Options `json:"options" doc:"With their defaults."`
	Canary     int             `json:"canary" doc:"How many minions go first, alone."`
	Waves      []int           `json:"waves" doc:"How many are in each wave after that."`
	AtOnce     int             `json:"at_once" doc:"The most that are worked on together."`
	Ready      int             `json:"ready" doc:"How many have no obstacle."`
	Tiers      []int           `json:"tiers,omitempty" doc:"With a group_order: how many go with each of its groups, apart from chosen canaries, and last how many are in none."`
	PassedOver []string        `json:"passed_over,omitempty" doc:"The chosen canaries that are not in the plan."`
}

// RolloutPreview holds the options to try.
type RolloutPreview struct {
	Options *rollout.Options `json:"options,omitempty" doc:"Default: those that the rollout was created with."`
}

// Rollout is a rollout with its minions and timeline.
type Rollout struct {
	RolloutSummary
	Digest    *string             `json:"digest" doc:"What an approval would cover. Pass it back when approving."`
	Minions   []RolloutMinion     `json:"minions"`
	Timeline  []RolloutEvent      `json:"timeline"`
	FollowUps []RolloutLink       `json:"follow_ups" doc:"The rollouts that were planned from it, newest first."`
	Abandoned []rollout.Abandoned `json:"abandoned,omitempty" doc:"The versions that it goes back from."`
	Outlook   *RolloutOutlook     `json:"outlook,omitempty" doc:"Present while it is planned: what confirming it would lead to."`
	Fixes     *RolloutFixes       `json:"fixes,omitempty" doc:"What the plans fix, on the minions that have installed theirs or still may. Absent if nothing is known of that."`
}

// RolloutFixCount counts the vulnerabilities that are fixed, as they were known at the dry run.
type RolloutFixCount struct {
	Total     int  `json:"total"`
	Exploited int  `json:"exploited" doc:"How many of them were listed as known to be exploited."`
	Complete  bool `json:"complete" doc:"False if a minion had no current feed, so that more may be fixed."`
}

// RolloutFixes lists the vulnerabilities that a rollout fixes, the most urgent first.
type RolloutFixes struct {
	RolloutFixCount
	Vulnerabilities []RolloutFix `json:"vulnerabilities"`
}

// RolloutFix is one vulnerability that a rollout fixes.
type RolloutFix struct {
	ID        string  `json:"id"`
	Severity  *string `json:"severity"`
	Exploited bool    `json:"exploited"`
	Minions   int     `json:"minions" doc:"On how many it is fixed."`
}

func fixCountOf(count rollout.CVECount) *RolloutFixCount {
	if !count.Said() {
		return nil
	}
	return &RolloutFixCount{count.Total, count.Exploited, count.Unknown == 0}
}

func fixesOf(r rollout.Rollout) *RolloutFixes {
	fixed, count := r.CVEs.On(r.Fixing()...)
	if !count.Said() {
		return nil
	}
	return &RolloutFixes{*fixCountOf(count), api.OrEmpty(slicex.Map(fixed, func(f rollout.FixedCVE) RolloutFix {
		return RolloutFix{f.ID, api.Optional(f.Severity), f.Exploited, f.Minions}
	}))}
}

// RolloutOutlook says what confirming a plan would lead to.
type RolloutOutlook struct {
	ValidUntil       *time.Time `json:"valid_until" doc:"When the dry run gets too old to confirm. Null if it is already void."`
	NeedsApproval    bool       `json:"needs_approval"`
	Opens            *time.Time `json:"opens" doc:"The first opening of the minions that cannot start now."`
	Closed           int        `json:"closed" doc:"How many minions cannot start now."`
	ReferencePattern *string    `json:"reference_pattern" doc:"What the change reference must match."`
	ReferenceChecked bool       `json:"reference_checked" doc:"The site's change management system must say yes to the reference."`
}

// RolloutMinion is one minion's part in a rollout.
type RolloutMinion struct {
	ID                 string           `json:"id"`
	Master             string           `json:"master"`
	Status             string           `json:"status" enum:"planning,planned,up_to_date,excluded,unclassified,unsupported,plan_failed,waiting,applying,rebooting,succeeded,incomplete,failed,unknown,skipped"`
	Reasons            []RolloutReason  `json:"reasons" doc:"Why it has that status, the main one first."`
	Message            string           `json:"message" doc:"The reasons in words. A program should go by their codes."`
	Changes            []salt.Change    `json:"changes" doc:"The plan."`
	Security           []string         `json:"security,omitempty" doc:"Until it starts: the packages in the plan that are known to await a security update."`
	Result             []salt.Change    `json:"result" doc:"What the apply changed."`
	Steps              []salt.Step      `json:"steps" doc:"The plan of a restart, a repair, a hold or a release. Beside changes, the restarts that restart_services allows."`
	StepsTaken         []salt.Step      `json:"steps_taken"`
	Progress           *RolloutProgress `json:"progress,omitempty" doc:"How far its present run has got."`
	HasLog             bool             `json:"has_log"`
	FailedRepositories []string         `json:"failed_repositories,omitempty" doc:"The ids of those that failed its run."`
	UndoneBy           int64            `json:"undone_by,omitempty" doc:"The rollout that was sent to go back from this one on it."`
	OtherChanges       []string         `json:"other_changes" doc:"The states, other than packages, that the plan changes."`
	Excluded           []string         `json:"excluded" doc:"The patterns of the packages that were kept out of the plan."`
	Left               []salt.Omission  `json:"left" doc:"The updates in the scope that the plan leaves, or once the minion is done, that it still lacks."`
	Doubt              *patchapi.Cause  `json:"doubt,omitempty" doc:"Why it may lack updates that it does not know of."`
	Unknown            *patchapi.Cause  `json:"unknown,omitempty" doc:"In a scope of CVEs, advisories or a severity: why it cannot be told whether it has the fixes."`
	Fixes              *RolloutFixCount `json:"fixes,omitempty" doc:"What its plan fixes. Absent if nothing is known of that."`
	Obstacle           *RolloutObstacle `json:"obstacle,omitempty"`
	Download           *RolloutDownload `json:"download,omitempty" doc:"Absent unless its packages were to be downloaded ahead."`
	Pinned             bool             `json:"pinned" doc:"Whether the minion installs exactly the plan's versions."`
	Platform           *string          `json:"platform" doc:"Its system, release and architecture at the dry run."`
	Wave               *int             `json:"wave" doc:"0 is the canary."`
	Stage              *string          `json:"stage"`
	JID                *string          `json:"jid"`
	StartedAt          *time.Time       `json:"started_at"`
	FinishedAt         *time.Time       `json:"finished_at"`
	LikelyReboot       bool             `json:"likely_reboot"`
	Rebooted           bool             `json:"rebooted"`
	NeverRebooted      bool             `json:"never_rebooted" doc:"It is, or may be, in a group that rollouts never reboot."`
	OwesReboot         bool             `json:"owes_reboot" doc:"The rollout is done with it and did not reboot it, though its latest scan asks for that."`
	Outdated           bool             `json:"outdated"`
	HostsControl       bool             `json:"hosts_control" doc:"It runs the Salt master or this console, and so goes last."`
	Online             bool             `json:"online" doc:"It is online now."`
	Unsettled          bool             `json:"unsettled" doc:"It is unknown, unhealthy or still drained, and keeps its lock and slot."`
}

// RolloutProgress is what a minion last said of its present run.
type RolloutProgress struct {
	Phase   string  `json:"phase" doc:"Such as downloading, unpacking or configuring."`
	Package *string `json:"package"`
}

// RolloutReason is one part of why a minion stands where it does.
type RolloutReason struct {
	Code     reasonCode `json:"code"`
	Subject  string     `json:"subject,omitempty" doc:"What fills the gap in the code's sentence."`
	BusyWith string     `json:"busy_with,omitempty" doc:"What a busy minion was doing: package_lock, whose holder is the subject, another_run, state_run or other_work."`
	Detail   string     `json:"detail,omitempty" doc:"What Salt, the minion or a person said."`
}

type reasonCode rollout.Code

func (reasonCode) Schema(huma.Registry) *huma.Schema {
	return schemaOf(rollout.Codes(), rollout.Code.Meaning)
}

type waitCode rollout.WaitCode

func (waitCode) Schema(huma.Registry) *huma.Schema {
	return schemaOf(rollout.WaitCodes(), rollout.WaitCode.Meaning)
}

// schemaOf lists codes in words and not as an enum, because a later release may add some.
func schemaOf[Code ~string](codes []Code, meaning func(Code) string) *huma.Schema {
	lines := slicex.Map(codes, func(code Code) string { return "- `" + string(code) + "`: " + meaning(code) })
	return &huma.Schema{Type: huma.TypeString, Description: strings.Join(lines, "\n")}
}

func reasonOf(r rollout.Reason) RolloutReason {
	return RolloutReason{reasonCode(r.Code), r.Subject, string(r.BusyWith), r.Detail}
}

// RolloutEvent is a line of a rollout's timeline.
type RolloutEvent struct {
	At       time.Time `json:"at"`
	Username string    `json:"username"`
	Text     string    `json:"text"`
}

// RolloutList is rollouts, newest first.
type RolloutList struct {
	Total    int              `json:"total"`
	Rollouts []RolloutSummary `json:"rollouts"`
}

// NewRollout says what to plan. Without a scope, that is every update.
type NewRollout struct {
	Name      string   `json:"name,omitempty" doc:"What the list of rollouts calls it."`
	MinionIDs []string `json:"minion_ids,omitempty"`
	Search    string   `json:"search,omitempty" doc:"In place of minion_ids: every accepted minion that matches, such as group:prod or package:openssl. Unsupported ones are listed, and left out."`
	PresetID  int64    `json:"preset_id,omitempty" doc:"In place of a scope: a preset, whose scope and options it takes, and its name unless it is given one."`
	rollout.Scope
}

// NewPromotion says which minions are to get what succeeded in a rollout.
type NewPromotion struct {
	Name      string   `json:"name,omitempty" doc:"What the list of rollouts calls it."`
	MinionIDs []string `json:"minion_ids,omitempty"`
	Search    string   `json:"search,omitempty" doc:"In place of minion_ids: every accepted minion that matches, such as group:prod."`
}

// Replanning says how a new plan is to differ.
type Replanning struct {
	WithoutRepositories []string `json:"without_repositories,omitempty" doc:"More repositories to go without."`
}

// Confirmation orders an apply. Its fields are optional so that the guards can name what is missing.
type Confirmation struct {
	ChangeReference string           `json:"change_reference,omitempty"`
	Confirmed       bool             `json:"confirm_real_apply,omitempty"`
	AllowMany       bool             `json:"allow_more_than_eight_minions,omitempty"`
	Options         *rollout.Options `json:"options,omitempty"`
	Name            string           `json:"name,omitempty" doc:"What the list of rollouts calls it."`
}

// Approval can bind an approval to the plan that was read.
type Approval struct {
	Digest string `json:"digest,omitempty"`
}

// Reason explains an action.
type Reason struct {
	Reason string `json:"reason"`
}

// Settlement is a person's finding on a minion that is not settled.
type Settlement struct {
	Succeeded bool   `json:"succeeded"`
	Reason    string `json:"reason"`
}

func summaryOf(s rollout.Summary) RolloutSummary {
	summary := RolloutSummary{ID: s.ID, Status: string(s.Status), Kind: s.Scope.Kind().Name, Scope: s.Scope, Options: s.Options,
		Hold: api.Optional(s.Wait.Text), HoldCode: waitCode(s.Wait.Code), HoldUntil: api.UTC(s.WaitUntil),
		ChangeReference: api.Optional(s.ChangeReference), CreatedAt: s.CreatedAt.UTC(), CreatedBy: s.CreatedBy, ConfirmedAt: api.UTC(s.ConfirmedAt),
		ConfirmedBy: api.Optional(s.ConfirmedBy), ApprovedAt: api.UTC(s.ApprovedAt), ApprovedBy: api.Optional(s.ApprovedBy), FinishedAt: api.UTC(s.FinishedAt), MinionCount: s.Total,
		Name: api.Optional(s.Name), DeclinedBy: api.Optional(s.DeclinedBy), DeclineReason: api.Optional(s.DeclineReason), Counts: s.Counts, Rule: s.Rule}
	if s.Follows.ID != 0 {
		summary.Follows = &RolloutLink{s.Follows.ID, string(s.Follows.As)}
	}
	return summary
}

func outlookOf(r rollout.Rollout) *RolloutOutlook {
	if r.Status != rollout.Planned {
		return nil
	}
	o := r.Outlook
	return &RolloutOutlook{api.UTC(o.ValidUntil), o.NeedsApproval, api.UTC(o.Opens), o.Closed, api.Optional(o.ReferencePattern), o.ReferenceChecked}
}

func rolloutOf(r rollout.Rollout) Rollout {
	countCVEs := r.CVEs.Counter()
	return Rollout{RolloutSummary: summaryOf(r.Summary), Digest: api.Optional(r.Digest), Abandoned: r.Abandoned, Outlook: outlookOf(r), Fixes: fixesOf(r),
		FollowUps: slicex.Map(r.FollowUps, func(s rollout.Summary) RolloutLink { return RolloutLink{s.ID, string(s.Follows.As)} }),
		Timeline: slicex.Map(r.Events, func(event rollout.Event) RolloutEvent {
			return RolloutEvent{event.At.UTC(), event.Username, event.Text}
		}),
		Minions: slicex.Map(r.Hosts, func(h rollout.Host) RolloutMinion {
			minion := RolloutMinion{Left: []salt.Omission{}, ID: h.ID, Master: h.Master, Status: string(h.Status), Reasons: slicex.Map(h.Reasons, reasonOf), Message: h.Message(), Changes: api.OrEmpty(h.Plan), Result: api.OrEmpty(h.Result),
				OtherChanges: api.OrEmpty(h.OtherChanges), Excluded: api.OrEmpty(h.Excluded), Pinned: h.Pinned(), Platform: api.Optional(h.Platform), Wave: h.Wave, Stage: api.Optional(string(h.Stage)),
				JID: api.Optional(h.JID), StartedAt: api.UTC(h.StartedAt), FinishedAt: api.UTC(h.FinishedAt), LikelyReboot: h.LikelyReboot(), Rebooted: h.Rebooted(),
				NeverRebooted: h.NeverRebooted(), OwesReboot: h.OwesReboot(), Download: downloadOf(h),
				Steps: api.OrEmpty(h.Work.Steps), StepsTaken: api.OrEmpty(h.Work.Taken), HasLog: h.HasLog(), FailedRepositories: h.Work.Repositories, UndoneBy: h.UndoneBy,
				Outdated: h.Outdated(), HostsControl: h.HostsControl, Online: h.Online(), Unsettled: h.Unsettled(), Fixes: fixCountOf(countCVEs(h))}
			if h.Progress.Phase != "" {
				minion.Progress = &RolloutProgress{h.Progress.Phase, api.Optional(h.Progress.Package)}
			}
			if shortfall := h.Shortfall; shortfall != nil {
				if minion.Left = api.OrEmpty(shortfall.Left); shortfall.Doubt.Reason != "" {
					minion.Doubt = new(patchapi.CauseOf(shortfall.Doubt))
				}
				if why := shortfall.Unknown; why != "" {
					minion.Unknown = &patchapi.Cause{Reason: string(why), Text: why.Sentence(), Remedy: why.Remedy()}
				}
			}
			if h.Status == rollout.HostPlanned || h.Status == rollout.HostWaiting {
				minion.Security = slicex.Map(slicex.Filter(h.Plan, r.Fixes.Has), func(change salt.Change) string { return change.Package })
			}
			if obstacle, held := r.Obstacles[h.Ref]; held {
				minion.Obstacle = &RolloutObstacle{string(obstacle.Why), api.UTC(obstacle.Opens), api.OrEmpty(obstacle.Patterns)}
			}
			return minion
		})}
}
