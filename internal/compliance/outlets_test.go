package compliance_test

import (
	"testing"

	"github.com/saltern/saltern/internal/compliance"
)

type outlets struct{ *world }

func serveOutlets(w *world) outlets { return outlets{w} }

func (o outlets) agree(t *testing.T, filter compliance.Filter, want compliance.Counts, wantPercent float64) {
	t.Helper()
	counts, err := o.Compliance.Count(t.Context(), o.admin, filter)
	o.must(err)
	percent, _ := counts.Percent()
	equal(t, "counts", counts, want)
	equal(t, "percent", percent, wantPercent)
}
