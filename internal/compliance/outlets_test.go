package compliance_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/compliance"
	complianceapi "github.com/saltern/saltern/web/api/compliance"
	"github.com/saltern/saltern/web/webtest"
)

// outlets are all the places where a manager can read a day's figures.
type outlets struct{ *webtest.Client }

// figures are the counts in the order of compliance.States, and the percentage.
func figures(count func(compliance.State) any, percent string) string {
	var parts []string
	for _, state := range compliance.States() {
		parts = append(parts, fmt.Sprint(state, "=", count(state)))
	}
	return strings.Join(append(parts, strings.Replace(percent, ".0%", "%", 1)), " ")
}

func (o outlets) agree(t *testing.T, filter compliance.Filter, counts compliance.Counts, percent float64) {
	t.Helper()
	percentText := fmt.Sprint(percent, "%")
	want := figures(func(state compliance.State) any { return counts.In(state) }, percentText)
	query := "?day=" + string(filter.Day)
	if filter.Group != 0 {
		query += "&group=" + strconv.FormatInt(filter.Group, 10)
	}
	fetch := func(path string) webtest.Reply { return o.Get(path + query).Want(http.StatusOK) }
	find := func(text, pattern string) string {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
			return match[1]
		}
		return "missing"
	}

	page := fetch("/compliance/evidence").Body
	equal(t, "the page"+query, figures(func(state compliance.State) any { return find(page, `id="count-`+string(state)+`">(\d+)`) },
		find(page, `id="percent">([^<]+)`)), want)

	evidence := webtest.Decode[complianceapi.ComplianceEvidence](fetch("/api/compliance/evidence"))
	equal(t, "the API"+query, figures(func(state compliance.State) any { return compliance.Counts(evidence.Counts).In(state) }, fmt.Sprint(*evidence.Percent, "%")), want)

	report := fetch("/compliance/report").Body
	equal(t, "the report"+query, figures(func(state compliance.State) any { return find(report, `<strong>(\d+)</strong> `+state.Label()) },
		find(report, `>([\d.]+%)<`)), want)

	rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(fetch("/compliance/hosts.csv").Body, "\ufeff"))).ReadAll()
	apptest.Must(t, err)
	listed := map[string]int{}
	for _, row := range rows[1:] {
		listed[row[slices.Index(rows[0], "State")]]++
	}
	equal(t, "the CSV"+query, figures(func(state compliance.State) any { return listed[state.Label()] }, percentText), want)

	book, err := excelize.OpenReader(strings.NewReader(fetch("/compliance/export.xlsx").Body))
	apptest.Must(t, err)
	sheet, err := book.GetRows("Summary")
	apptest.Must(t, err)
	total := func(heading string) string { return sheet[1][slices.Index(sheet[0], heading)] }
	equal(t, "the workbook"+query, figures(func(state compliance.State) any { return total(state.Label()) }, total("Within deadlines")), want)
}
