package report

import (
	"bytes"
	"context"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/saltern/saltern/internal/compliance"
)

func TestAWorkbookSpillsOverAndKeepsEachCell(t *testing.T) {
	t.Parallel()
	at := time.Date(2026, 3, 31, 23, 30, 0, 0, time.FixedZone("", 2*60*60))
	cells := []any{"=1+1", " Zoë <&> _x000A_\nsecond line", moment{at}, compliance.Day("2026-03-31"), percentage(87.5), id(7), strings.Repeat("é", cellBytes)}
	var file bytes.Buffer
	if err := writeWorkbook(t.Context(), &file, 4, at, table{"Things", []column{{"Value", 9}}, func(_ context.Context, emit func(...any) error) error {
		for _, cell := range cells {
			if err := emit(cell); err != nil {
				return err
			}
		}
		return nil
	}}); err != nil {
		t.Fatal(err)
	}
	book, err := excelize.OpenReader(&file)
	if err != nil {
		t.Fatal(err)
	}
	got := map[string][][]string{}
	for _, name := range book.GetSheetList() {
		if got[name], err = book.GetRows(name); err != nil {
			t.Fatal(err)
		}
		if panes, err := book.GetPanes(name); err != nil || !panes.Freeze || panes.YSplit != 1 {
			t.Errorf("%s has the panes %+v, %v", name, panes, err)
		}
	}
	if long := got["Things 3"][1][0]; len(long) > cellBytes || !strings.HasSuffix(long, "é [too long for a cell; the CSV has all of it]") {
		t.Errorf("a long cell has %d bytes, and does not say that it was cut", len(long))
	}
	delete(got, "Things 3")
	if want := map[string][][]string{
		"Things":   {{"Value"}, {"=1+1"}, {" Zoë <&> _x000A_\nsecond line"}, {"2026-03-31 23:30"}},
		"Things 2": {{"Value"}, {"2026-03-31"}, {"87.5%"}, {"7"}},
	}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if day, _ := book.GetCellValue("Things 2", "A2", excelize.Options{RawCellValue: true}); day != "46112" {
		t.Errorf("the day is stored as %q, not as a date", day)
	}
}

func TestWeeksAndMonthsEnd(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		cadence  Cadence
		day, end compliance.Day
		length   int
	}{
		{Weekly, "2026-03-30", "2026-04-05", 7}, {Weekly, "2026-04-05", "2026-04-05", 7}, {Weekly, "2026-12-31", "2027-01-03", 7},
		{Monthly, "2028-02-01", "2028-02-29", 29}, {Monthly, "2026-12-31", "2026-12-31", 31},
	} {
		if end := c.cadence.endOf(c.day); end != c.end || c.cadence.lengthUpTo(end) != c.length {
			t.Errorf("%s from %s ends on %s after %d days", c.cadence, c.day, end, c.cadence.lengthUpTo(end))
		}
	}
}
