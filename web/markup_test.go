package web_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/saltern/saltern/internal/app/apptest"
)

// markupMark is a formula, and leaves any attribute or raw-text element to open an element of its own.
// It has no space, comma or glob character, so that a minion with it as id can be patched.
func markupMark(field string) string {
	if field == "pendingid" || field == "expectedid" {
		// An onboarding list refuses an id with a slash.
		return `=1+1;@A1'"><x-` + field + `>`
	}
	return `=1+1;@A1'"></title></textarea><x-` + field + `>`
}

func TestMarkupAndFormulasStayText(t *testing.T) {
	t.Parallel()
	e := startEstate(t, markupMark)
	e.Stop()
	// Each of these must be met, whole, in that kind of reply. The other marks are checked wherever they turn up.
	awaited := map[string][]string{
		"text/html":         {"id", "pendingid", "os", "grainname", "grainvalue", "package", "scanerror", "statecomment", "output", "reference"},
		"text/csv":          {"id", "os", "reference"},
		"application/json":  {"id", "grainvalue", "package", "output", "reference"},
		"application/jsonl": {"id", "reference"},
	}
	for page := range e.crawl(e.as("admin"), "%3Cx-") {
		kind, _, _ := strings.Cut(page.Header.Get("Content-Type"), ";")
		var texts []string
		switch kind {
		case "text/html":
			texts = markupPageTexts(t, page)
		case "text/csv":
			texts = markupCells(t, page)
		case "application/json", "application/jsonl":
			texts = markupJSONTexts(t, page)
		default:
			if strings.Contains(page.Body, "<x-") {
				t.Errorf("%s has a mark in %q, which this test cannot read", page.address, kind)
			}
		}
		if page.Header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s lets a browser guess its type", page.address)
		}
		all := strings.Join(texts, "\n")
		awaited[kind] = slices.DeleteFunc(awaited[kind], func(field string) bool {
			// A page shows structured output as JSON, where a quote has a backslash.
			return strings.Contains(strings.ReplaceAll(all, `\"`, `"`), e.marks[field])
		})
	}
	maps.DeleteFunc(awaited, func(_ string, fields []string) bool { return len(fields) == 0 })
	if len(awaited) > 0 {
		t.Errorf("never shown as they were written: %v", awaited)
	}
}

func markupPageTexts(t *testing.T, page crawled) (texts []string) {
	attributeName := regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9:-]*$`)
	for _, node := range page.nodes() {
		if node.Type == html.TextNode {
			texts = append(texts, node.Data)
		}
		// The printable report carries its own stylesheet, which its policy names by hash.
		if node.Data == "style" && node.FirstChild != nil && strings.Contains(page.Header.Get("Content-Security-Policy"), markupHash(node.FirstChild.Data)) {
			continue
		}
		if node.Type == html.ElementNode && (strings.HasPrefix(node.Data, "x-") || (node.Data == "script" || node.Data == "style") && node.FirstChild != nil) {
			t.Errorf("%s has the element <%s> in <%s>", page.address, node.Data, node.Parent.Data)
		}
		for _, attribute := range node.Attr {
			if !attributeName.MatchString(attribute.Key) || strings.HasPrefix(attribute.Key, "on") {
				t.Errorf("%s has the attribute %q on <%s>", page.address, attribute.Key, node.Data)
			}
		}
	}
	return texts
}

func markupHash(text string) string {
	hash := sha256.Sum256([]byte(text))
	return base64.StdEncoding.EncodeToString(hash[:])
}

// markupCells returns the cells without the apostrophes that defuse them.
func markupCells(t *testing.T, page crawled) (texts []string) {
	rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(page.Body, "\uFEFF"))).ReadAll()
	apptest.Must(t, err)
	// In some locales a spreadsheet starts a new cell at a semicolon, tab or line break.
	formula, restore := regexp.MustCompile(`(^|[;\t\r\n])[ "]*[=+@-]`), strings.NewReplacer("'=", "=", "'@", "@")
	for _, cell := range slices.Concat(rows...) {
		if formula.MatchString(cell) {
			t.Errorf("%s has the formula %q", page.address, cell)
		}
		texts = append(texts, restore.Replace(cell))
	}
	return texts
}

func markupJSONTexts(t *testing.T, page crawled) (texts []string) {
	decoder := json.NewDecoder(strings.NewReader(page.Body))
	for {
		token, err := decoder.Token()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				t.Errorf("%s is not JSON: %v", page.address, err)
			}
			return texts
		}
		if text, isText := token.(string); isText {
			texts = append(texts, text)
		}
	}
}
