package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// WaitCode names why a rollout as a whole is paused or waits, or ended with nothing done. None is ever renamed.
type WaitCode string

// Wait is a code and its words, which name no minion. Only the code decides anything. The zero Wait is none.
type Wait struct {
	Code WaitCode `json:"code"`
	Text string   `json:"text"`
}

// The codes.
const (
	WaitSoak          WaitCode = "soaking"
	WaitCanaryOffline WaitCode = "canary_offline"
	WaitEarlierGroup  WaitCode = "earlier_group"
	WaitSlot          WaitCode = "no_free_slot"
	WaitWindow        WaitCode = "window"
	WaitNoWindow      WaitCode = "no_window"
	WaitStartTime     WaitCode = "start_time"
	WaitReference     WaitCode = "checking_reference"

	WaitCanaryFailed     WaitCode = "canary_failed"
	WaitOverBudget       WaitCode = "over_budget"
	WaitPerson           WaitCode = "paused_by_person"
	WaitReferenceRefused WaitCode = "reference_refused"
	WaitCannotSend       WaitCode = "cannot_send"
	WaitRestored         WaitCode = "restored"

	WaitRingTime          WaitCode = "ring_time"
	WaitRingTrouble       WaitCode = "ring_trouble"
	WaitRingUnchecked     WaitCode = "ring_unchecked"
	WaitRecurrence        WaitCode = "recurrence_inactive"
	WaitApprovalEnded     WaitCode = "approval_ended"
	WaitOutsideApproval   WaitCode = "outside_approval"
	WaitRuleEdited        WaitCode = "rule_edited"
	WaitOtherPaused       WaitCode = "other_paused"
	WaitNotConfirmed      WaitCode = "not_confirmed"
	WaitReleaseNotPlanned WaitCode = "release_not_planned"

	WaitAllUnrated      WaitCode = "all_unrated"
	WaitAllUnclassified WaitCode = "all_unclassified"
	WaitAllTooNew       WaitCode = "all_too_new"
	WaitAllExcluded     WaitCode = "all_excluded"

	WaitUnrecorded WaitCode = "unrecorded"
)

// waitWordings use only a wording's sentence and meaning.
var waitWordings = map[WaitCode]wording{
	WaitSoak:          {sentence: "The canary is soaking."},
	WaitCanaryOffline: {sentence: "A canary has gone offline since it was patched. Nothing more starts until it is back."},
	WaitEarlierGroup:  {sentence: "A minion of an earlier group is not settled. The next group starts once it is."},
	WaitSlot:          {sentence: "Waiting for a free slot. Minions that another rollout is working on, or that are not settled, hold them."},
	WaitWindow:        {sentence: "Waiting for a maintenance window, or the end of a freeze."},
	WaitNoWindow:      {sentence: "No maintenance window will open for the next minions. Change the windows, or cancel."},
	WaitStartTime:     {sentence: "Waiting for its start time."},
	WaitReference:     {sentence: "Checking the change reference."},

	WaitCanaryFailed:     {sentence: "A canary did not succeed, so nothing after it has started."},
	WaitOverBudget:       {sentence: "More minions went wrong than the failure budget of %v allows."},
	WaitPerson:           {sentence: "%v asked for it."},
	WaitReferenceRefused: {sentence: "%v", meaning: "The change management system refused the reference, or did not answer."},
	WaitCannotSend:       {sentence: "%v", meaning: "A job could not be sent."},
	WaitRestored:         {sentence: "The database was restored from a backup. This rollout may have gone further, or been cancelled, since the backup was made."},

	WaitRingTime:          {sentence: "Waiting until the earlier ring has had its time."},
	WaitRingTrouble:       {sentence: "%v", meaning: "An earlier ring has failed, or is not well."},
	WaitRingUnchecked:     {sentence: "The earlier ring cannot be checked. %v"},
	WaitRecurrence:        {sentence: "Its recurring rollout is %v. Minions start once that is resumed."},
	WaitApprovalEnded:     {sentence: "Its standing approval has ended. %v"},
	WaitOutsideApproval:   {sentence: "The plan is outside its standing approval. %v"},
	WaitRuleEdited:        {sentence: "The plan is outside its standing approval. It was made before the rule was last edited."},
	WaitOtherPaused:       {sentence: "Rollout %v of the same recurring rollout is paused, so this one does not confirm itself."},
	WaitNotConfirmed:      {sentence: "Saltern could not confirm it. %v"},
	WaitReleaseNotPlanned: {sentence: "Holds have reached their end, but the dry run could not plan their release."},

	WaitAllUnrated:      {sentence: "Nothing was installed: no fix is known to be that severe, but some may be."},
	WaitAllUnclassified: {sentence: "Nothing was installed: no pending update is known to be a security one, but some may be."},
	WaitAllTooNew:       {sentence: "Nothing was installed: the updates are still too new."},
	WaitAllExcluded:     {sentence: "Exclusions left nothing to install."},

	WaitUnrecorded: {meaning: "It began to wait before an upgrade, and only the words were kept."},
}

// Wait puts the code into words. subject fills the gap in its sentence, if that has one.
func (c WaitCode) Wait(subject ...any) Wait {
	return Wait{c, fmt.Sprintf(waitWordings[c].sentence, subject...)}
}

// needsPerson is for a wait that may never end by itself.
func (c WaitCode) needsPerson() bool { return c == WaitCanaryOffline || c == WaitEarlierGroup }

// WaitCodes lists every code.
func WaitCodes() []WaitCode { return slices.Sorted(maps.Keys(waitWordings)) }

// Meaning describes a code for the API's reference.
func (c WaitCode) Meaning() string {
	return cmp.Or(waitWordings[c].meaning, strings.Replace(waitWordings[c].sentence, "%v", "…", 1))
}
