package hostlist

import (
	"encoding/xml"
	"io"
	"slices"
	"strings"
)

// openDocument is the content.xml of an .ods file.
type openDocument struct {
	Styles []struct {
		Name       string `xml:"name,attr"`
		Properties struct {
			Display string `xml:"display,attr"`
		} `xml:"table-properties"`
	} `xml:"automatic-styles>style"`
	Tables []openTable `xml:"body>spreadsheet>table"`
}

// openTable is a sheet. A fault in it counts only if it is the one that is chosen.
type openTable struct {
	sheet
	style   string
	problem error
}

type openRow struct {
	Repeated   int    `xml:"number-rows-repeated,attr"`
	Visibility string `xml:"visibility,attr"`
	// Cells include those that a merged one covers. A comment's paragraphs are deeper, and so are left out.
	Cells []struct {
		Repeated   int        `xml:"number-columns-repeated,attr"`
		Paragraphs []openText `xml:"p"`
	} `xml:",any"`
}

// openText is a paragraph as it is shown, whatever links and styles are in it.
type openText string

func (t *openText) UnmarshalXML(decoder *xml.Decoder, _ xml.StartElement) error {
	var text strings.Builder
	for depth := 1; depth > 0; {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.CharData:
			text.Write(token)
		case xml.StartElement:
			depth++
			text.WriteString(map[string]string{"s": " ", "tab": "\t", "line-break": "\n"}[token.Name.Local])
		case xml.EndElement:
			depth--
		}
	}
	*t = openText(text.String())
	return nil
}

// UnmarshalXML takes the rows one at a time, at any depth: a sheet may group them, or mark some as its header.
func (t *openTable) UnmarshalXML(decoder *xml.Decoder, start xml.StartElement) error {
	for _, attribute := range start.Attr {
		switch attribute.Name.Local {
		case "name":
			t.name = attribute.Value
		case "style-name":
			t.style = attribute.Value
		}
	}
	var table grid
	for line := 1; ; {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		if end, isEnd := token.(xml.EndElement); isEnd && end.Name == start.Name {
			t.rows = table.rows
			return nil
		}
		if element, isStart := token.(xml.StartElement); isStart && element.Name.Local == "table-row" {
			var one openRow
			if err := decoder.DecodeElement(&one, &element); err != nil {
				return err
			}
			cells, times := one.cells(), max(one.Repeated, 1)
			// A sheet ends with a million empty rows, written as one.
			for i := 0; i < times && len(cells) > 0 && t.problem == nil; i++ {
				if t.problem = table.add(line+i, slices.Clone(cells)); one.Visibility != "" && one.Visibility != "visible" {
					t.hidden++
				}
			}
			line += times
		}
	}
}

// cells ends with the last one that has text. It stops just past maxColumns.
func (r openRow) cells() []string {
	var cells []string
	filled := 0
	for _, cell := range r.Cells {
		var text strings.Builder
		for _, paragraph := range cell.Paragraphs {
			text.WriteString(string(paragraph) + "\n")
		}
		for range min(max(cell.Repeated, 1), maxColumns+1-len(cells)) {
			cells = append(cells, text.String())
		}
		if text.Len() > 0 {
			filled = len(cells)
		}
	}
	return cells[:filled]
}

// readOpenDocument takes the first of the visible sheets that look most like a list of hosts.
func readOpenDocument(content io.Reader) (chosen sheet, others []string, err error) {
	var document openDocument
	if err := xml.NewDecoder(content).Decode(&document); err != nil {
		return sheet{}, nil, err
	}
	hidden := map[string]bool{}
	for _, style := range document.Styles {
		hidden[style.Name] = style.Properties.Display == "false"
	}
	best := -1
	for _, table := range document.Tables {
		if hidden[table.style] || len(table.rows) == 0 && table.problem == nil {
			continue
		}
		others = append(others, quote(table.name))
		if score := likeness(table.rows[:min(len(table.rows), headRows)]); score > best {
			best, chosen, err = score, table.sheet, table.problem
		}
	}
	return chosen, slices.DeleteFunc(others, func(name string) bool { return name == quote(chosen.name) }), err
}
