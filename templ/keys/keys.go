// Package keysview draws keys and onboarding.
package keysview

import (
	"cmp"
	"context"
	"strings"

	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/templ/ui"
)

// KeyBatchPath is the path of a bulk action's page.
func KeyBatchPath(id int64) string { return "/keys/bulk/" + ui.ID(id) }

// OnboardingPath is the path of the page of a list of expected hosts.
func OnboardingPath(id int64) string { return "/keys/onboarding/" + ui.ID(id) }

// AcceptKeyPath is the path of the page that asks before a key is accepted.
func AcceptKeyPath(key keys.Selector) string { return ui.Path("/keys/accept", keyFields(key)...) }

// EncodeKey packs a key into the value of a checkbox, down to the fingerprint that the user saw.
func EncodeKey(key keys.Selector) string {
	return string(key.Bucket) + " " + key.Fingerprint + " " + ui.EncodeName(key.Master, key.ID)
}

// DecodeKey reverses EncodeKey. Anything else names no key.
func DecodeKey(value string) keys.Selector {
	bucket, rest, _ := strings.Cut(value, " ")
	fingerprint, encoded, _ := strings.Cut(rest, " ")
	name := ui.DecodeName(encoded)
	return keys.Selector{Master: name.Master, Bucket: salt.Bucket(bucket), ID: name.ID, Fingerprint: cmp.Or(fingerprint, keys.Unseen)}
}

// keyFields name a key in a form, down to the fingerprint that the user saw.
func keyFields(key keys.Selector) []string {
	fields := []string{"key", ui.EncodeName(key.Master, key.ID), "bucket", string(key.Bucket), "fingerprint", key.Fingerprint}
	if key.Replaces != "" {
		fields = append(fields, "replaces", key.Replaces)
	}
	return fields
}

func keyVerbLabel(verb keys.Verb) string {
	return map[keys.Verb]string{keys.Accept: "Accept", keys.Reject: "Reject", keys.Delete: "Delete", keys.Replace: "Replace"}[verb]
}

// KeyVerbPast is the verb as it starts a sentence about what was done.
func KeyVerbPast(verb keys.Verb) string {
	return strings.TrimSuffix(keyVerbLabel(verb), "e") + "ed"
}

func whyNotKeyVerb(ctx context.Context, verb keys.Verb, ids ...string) string {
	for _, right := range verb.Rights() {
		if whyNot := ui.WhyNot(ctx, right, ids...); whyNot != "" {
			return whyNot
		}
	}
	return ""
}

// twoKeysMeaning explains an id that is in two buckets, on the row of the key that needs a decision.
func twoKeysMeaning(key keys.Key) string {
	switch {
	case key.Hides != "":
		return "This key came as the id's accepted key left the list. Salt 3008 may still hold that one behind it, and removes it with any change to this key."
	case key.Bucket == salt.Denied && key.Others[salt.Accepted] == key.Fingerprint:
		return "This is a leftover copy of the accepted key. Deleting it leaves the accepted one alone."
	case key.Bucket == salt.Denied && key.Has(salt.Accepted):
		return "A second machine claimed this id with another key, and Salt turned it away. If the minion was rebuilt, replace the accepted key. " +
			"If not, find that machine and delete this key: the accepted one stays."
	case key.Bucket == salt.Denied && key.Has(salt.Pending):
		return "Two machines claimed this id, and Salt denied the later one. Check which fingerprint is your minion's before you accept either."
	case key.Bucket == salt.Rejected && len(key.Others) > 0:
		return "While this id has a rejected key, Salt turns away every machine that uses the id."
	case key.Bucket == salt.Pending && key.Has(salt.Accepted):
		return "This id already has an accepted key. Delete the one that is not your minion's."
	}
	return ""
}

func onboardingLook(verdict keys.Verdict) ui.Look {
	return map[keys.Verdict]ui.Look{
		keys.Match:            ui.NewLook("Match", ui.IconVerified, ui.Good),
		keys.Unverified:       ui.NewLook("Id only", ui.IconUnknown, ui.Warn),
		keys.WrongFingerprint: ui.NewLook("Wrong fingerprint", ui.IconSecurity, ui.Bad),
		keys.Blocked:          ui.NewLook("Needs a decision", ui.IconAlert, ui.Warn),
		keys.Unexpected:       ui.NewLook("Unexpected", ui.IconAlert, ui.Warn),
		keys.NotSeen:          ui.NewLook("Not yet seen", ui.IconClock, ui.Quiet),
		keys.Joined:           ui.NewLook("Accepted", ui.IconCheck, ui.Good),
	}[verdict]
}

func onboardingStageLook(stage keys.Stage) ui.Look {
	return map[keys.Stage]ui.Look{
		keys.Waiting:    ui.NewLook("No answer yet", ui.IconClock, ui.Warn),
		keys.Answered:   ui.NewLook("Awaiting scan", ui.IconBusy, ui.Info),
		keys.NeedsSetup: ui.NewLook("Needs set-up", ui.IconSetup, ui.Warn),
		keys.SettingUp:  ui.NewLook("Setting up", ui.IconBusy, ui.Info),
		keys.Scanned:    ui.NewLook("Scanned", ui.IconCheck, ui.Good),
		keys.ScanFailed: ui.NewLook("Scan failed", ui.IconFailed, ui.Bad),
	}[stage]
}

// onboardingRemark says what a host's verdict alone does not.
func onboardingRemark(host keys.Host) string {
	switch {
	case host.Verdict == keys.WrongFingerprint && host.Key.Bucket == salt.Accepted:
		return "A key that is not the list's is already accepted."
	case host.Verdict == keys.Blocked && len(host.Key.Others) > 0:
		return "This id has two keys."
	case host.Verdict == keys.Blocked:
		return "Its key is " + string(host.Key.Bucket) + "."
	case host.Verdict == keys.Unexpected && host.Resembles != "":
		return "The list has " + host.Resembles + ". Ids must match exactly."
	case host.Resembles != "":
		return "A key is pending for " + host.Resembles + ". Ids must match exactly."
	case host.Stage == keys.ScanFailed || host.Stage == keys.NeedsSetup && host.SetupFailed:
		return host.StageDetail
	case host.Key != nil && len(host.Key.Others) > 0:
		return "Another machine has also claimed this id."
	case host.Verdict == keys.Joined && host.Expected == "":
		return "Fingerprint not verified."
	}
	return ""
}

// whyNotKeepLists ignores read-only mode, because a list lives in our own database.
func whyNotKeepLists(ctx context.Context) string {
	return ui.Reason(ui.From(ctx).Actor.Require(permit.AcceptKey))
}
