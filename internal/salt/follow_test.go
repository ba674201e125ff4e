package salt

import (
	"slices"
	"testing"
	"time"
)

func TestAFollowerGivesUpOnlyOnEvidenceOrAfterItsPatience(t *testing.T) {
	t.Parallel()
	_, m := serve(t, inTurn(
		answer(200, `{"info":[{"Result":{"early":{"return":true}}}]}`),
		answer(500, ""),
		answer(200, `{"return":[{"working":{"pid":7},"finished":{},"killed":{},"dead":false,"broken":"ERROR: no"}]}`),
		answer(200, `{"info":[{"Result":{"finished":{"return":true}}}]}`),
		answer(200, `{"return":[{"working":{"pid":7}}]}`),
		answer(500, "")))
	asked := []string{"working", "finished", "killed", "dead", "broken"}
	all := append([]string{"early", "offline"}, asked...)
	f := m.Read().Follow(testJID)
	lost := func(unheardFor time.Duration) []string {
		return slices.DeleteFunc(slices.Clone(all), func(id string) bool { return !f.Lost(id, unheardFor) })
	}

	f.LookUp(t.Context())
	failsAs(t, f.Probe(t.Context(), asked, "offline"), HTTPStatus, true, "500")
	equal(t, lost(Patience-time.Second), []string{})
	equal(t, lost(Patience), all[1:])

	equal(t, f.Probe(t.Context(), asked, "offline"), nil)
	equal(t, lost(0), []string{"offline", "killed", "dead", "broken"})
	equal(t, lost(Patience), lost(0))
	for id, want := range map[string]Activity{"early": NotProbed, "offline": Silent, "working": Working, "killed": Idle, "dead": Silent, "broken": ProbeFailed} {
		equal(t, f.Activity(id), want)
	}

	// While all are working, a probe costs no lookup. One that fails takes nothing away.
	equal(t, []error{f.Probe(t.Context(), asked[:1]), f.Err}, []error{nil, nil})
	f.LookUp(t.Context())
	failsAs(t, f.Err, HTTPStatus, true, "500")
	equal(t, sortedKeys(f.Job.Returns), []string{"early", "finished"})
}

func TestABackoffGrowsWithAgeBetweenItsLimits(t *testing.T) {
	t.Parallel()
	backoff := Backoff{Least: time.Second, Most: time.Minute, Divisor: 10}
	equal(t, []time.Duration{backoff.After(0), backoff.After(time.Minute), backoff.After(time.Hour)}, []time.Duration{time.Second, 6 * time.Second, time.Minute})
}
