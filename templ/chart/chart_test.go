package chart_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/saltern/saltern/templ/chart"
)

func TestScalesHaveRoundSteps(t *testing.T) {
	t.Parallel()
	for want, scale := range map[string]chart.Scale{
		"0 1 2 3 4": chart.CountScale(0), "0 2 4 6 8": chart.CountScale(5), "0 50 100 150 200": chart.CountScale(200), "0 50k 100k 150k 200k": chart.CountScale(100_000),
		"80% 85% 90% 95% 100%": chart.PercentScale(100), "60% 70% 80% 90% 100%": chart.PercentScale(79.9), "0% 25% 50% 75% 100%": chart.PercentScale(0),
	} {
		var labels []string
		for _, tick := range scale.Ticks() {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("ticks = %s, want %s", got, want)
		}
	}
}

func TestOneInAHundredThousandStaysVisible(t *testing.T) {
	t.Parallel()
	parts := chart.Stack([]chart.Part{{Title: "many"}, {Title: "none"}, {Title: "one"}}, []int{99_999, 0, 1})
	if len(parts) != 2 || parts[1].From != parts[0].Until || parts[1].Until-parts[1].From < 0.005 || math.Abs(parts[1].Until-1) > 1e-9 {
		t.Errorf("parts = %+v", parts)
	}
}

func TestALineBreaksWhereAValueIsMissing(t *testing.T) {
	t.Parallel()
	points := []chart.Point{{Value: 0}, {Value: 4}, {Missing: true}, {Value: 1}}
	var svg strings.Builder
	if err := chart.Line(chart.Series{Scale: chart.CountScale(4), Points: points}).Render(t.Context(), &svg); err != nil {
		t.Fatal(err)
	}
	counts := []int{strings.Count(svg.String(), `d="M12.5 100 37.5 0h0M87.5 75h0"`), strings.Count(svg.String(), "<circle"), strings.Count(svg.String(), `tabindex="-1"`)}
	if !slices.Equal(counts, []int{1, 3, 4}) {
		t.Errorf("lines, dots and links that are no tab stop = %v: %s", counts, &svg)
	}
}
