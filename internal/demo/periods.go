package demo

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/slicex"
)

// period is a row of the record.
type period struct {
	stretch
	compliance.Verdict
	policies []int64
	// vague is 1 while a security update waits that names no CVE, as with apt.
	vague int16
}

// judge has package compliance go through a story, from each change of its facts to the next.
func (w *writer) judge(s *story) []period {
	policies := slicex.Filter(w.policies, func(p policyVersion) bool { return p.GroupID == 0 || slices.Contains(s.groups, p.GroupID) })
	moments := s.moments(policies, w.waivers[s.ref])
	usesApt := strings.HasPrefix(s.system, "Debian") || strings.HasPrefix(s.system, "Ubuntu")
	var record []period
	var updates []compliance.Update
	for i, at := range moments[:len(moments)-1] {
		facts := s.factsAt(at, updates[:0])
		updates = facts.Updates
		var binding []compliance.Policy
		var versions []int64
		for _, policy := range policies {
			if policy.covers(at) {
				binding, versions = append(binding, policy.Policy), append(versions, policy.Version)
			}
		}
		facts.Limits = compliance.Strictest(binding)
		for _, granted := range w.waivers[s.ref] {
			if !granted.from.After(at) && granted.Expires.After(at) {
				facts.Exemptions = append(facts.Exemptions, granted.MinionExemption)
			}
		}
		var vague int16
		if usesApt && slices.ContainsFunc(updates, func(u compliance.Update) bool { return u.Security != "no" }) {
			vague = 1
		}
		for _, step := range compliance.Forecast(facts, at) {
			if step.At.Before(moments[i+1]) {
				record = extend(record, period{stretch{step.At, s.member.until}, step.Verdict, versions, vague})
			}
		}
	}
	return record
}

// moments returns, in order, the story's beginning, each time at which its facts change, and its end.
func (s *story) moments(policies []policyVersion, waivers []waiver) []time.Time {
	moments := []time.Time{s.silence.from, s.silence.until}
	for _, f := range s.fixed {
		moments = append(moments, f.from, f.until)
	}
	for _, update := range s.pending {
		moments = append(moments, update.Since)
	}
	for _, reboot := range s.reboots {
		moments = append(moments, reboot.from, reboot.until)
	}
	for _, policy := range policies {
		moments = append(moments, policy.from, policy.until)
	}
	for _, granted := range waivers {
		moments = append(moments, granted.from)
	}
	end := cmp.Or(s.member.until, s.now)
	moments = append(slices.DeleteFunc(moments, func(at time.Time) bool { return at.Before(s.member.from) || at.After(end) }), s.member.from, end)
	slices.SortFunc(moments, time.Time.Compare)
	return slices.CompactFunc(moments, time.Time.Equal)
}

// factsAt leaves out the rules. It appends to updates, so that one list serves a whole story.
func (s *story) factsAt(at time.Time, updates []compliance.Update) compliance.Facts {
	facts := compliance.Facts{ScannedAt: &at, Sight: clean.Sight{ListsAt: s.listsAt, Can: s.can}}
	switch {
	case !s.scanned():
		return compliance.Facts{Blind: s.blind}
	case s.silence.covers(at):
		return compliance.Facts{Blind: clean.Silent, ScannedAt: &s.silence.from}
	}
	for _, f := range s.fixed {
		if f.from.After(at) {
			break
		}
		if f.until.After(at) {
			updates = append(updates, f.Update)
			updates[len(updates)-1].Since = f.from
		}
	}
	for _, update := range s.pending {
		if !update.Since.After(at) {
			updates = append(updates, update)
		}
	}
	slices.SortFunc(updates, func(a, b compliance.Update) int { return strings.Compare(a.Package, b.Package) })
	facts.Updates = updates
	for i, reboot := range s.reboots {
		if reboot.covers(at) {
			facts.RebootSince = &s.reboots[i].from
		}
	}
	return facts
}

// extend closes the last period and opens next, unless next only repeats it.
func extend(record []period, next period) []period {
	if len(record) > 0 {
		last := &record[len(record)-1]
		a, b := last.Verdict, next.Verdict
		if a.Time, b.Time = nil, nil; a == b && orZero(last.Time).Equal(orZero(next.Time)) && slices.Equal(last.policies, next.policies) && last.vague == next.vague {
			return record
		}
		last.until = next.from
	}
	return append(record, next)
}
