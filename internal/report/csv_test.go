package report_test

import (
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/report"
)

func TestASpreadsheetKeepsEveryDigit(t *testing.T) {
	t.Parallel()
	var file strings.Builder
	apptest.Must(t, report.NewCSV(&file, "20261231092814720125", "007", "22.10", "1e5", "0", "100", "22.04", "10.0.0.10").Flush())
	if got, want := file.String(), "\uFEFF'20261231092814720125,'007,'22.10,'1e5,0,100,22.04,10.0.0.10\r\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
