package report

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/compliance"
)

const (
	// Excel's limits.
	sheetRows = 1 << 20
	cellBytes = 32767
	// unixEpochDay is 1 January 1970 as a spreadsheet counts days.
	unixEpochDay = 25569

	mainSpace     = `xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"`
	relationSpace = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	relations     = `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">`
	partType      = "application/vnd.openxmlformats-officedocument.spreadsheetml."
)

// The positions of the cell formats in styles.
const (
	plainStyle = iota
	headingStyle
	textStyle
	momentStyle
	dayStyle
	percentStyle
)

// styles marks text with quotePrefix, so that it does not become a formula even when someone edits the cell.
const styles = `<styleSheet ` + mainSpace + `><numFmts count="3"><numFmt numFmtId="164" formatCode="yyyy\-mm\-dd\ hh:mm"/>` +
	`<numFmt numFmtId="165" formatCode="yyyy\-mm\-dd"/><numFmt numFmtId="166" formatCode="0.0%"/></numFmts>` +
	`<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font></fonts>` +
	`<fills count="3"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill>` +
	`<fill><patternFill patternType="solid"><fgColor rgb="FFE1F1F2"/></patternFill></fill></fills><borders count="1"><border/></borders>` +
	`<cellStyleXfs count="1"><xf/></cellStyleXfs><cellXfs count="6"><xf/><xf fontId="1" fillId="2" applyFont="1" applyFill="1"/><xf quotePrefix="1"/>` +
	`<xf numFmtId="164" applyNumberFormat="1"/><xf numFmtId="165" applyNumberFormat="1"/><xf numFmtId="166" applyNumberFormat="1"/></cellXfs></styleSheet>`

// workbook writes an xlsx file as its rows arrive. excelize would hold the finished archive back until the last row.
type workbook struct {
	archive *zip.Writer
	maxRows int
	madeAt  time.Time
	sheets  []string
	// These are about the sheet being written.
	sheet io.Writer
	rows  int
	row   bytes.Buffer
}

func (e *Export) writeWorkbook(ctx context.Context, w io.Writer) error {
	return writeWorkbook(ctx, w, sheetRows, e.madeAt.Time,
		append([]table{e.summaryTable(), e.hostTable(), e.findingTable(), e.policyTable(), e.exemptionTable()}, e.exposure.sheets()...)...)
}

// writeWorkbook writes the archive's directory last, so no program opens a file that broke off.
func writeWorkbook(ctx context.Context, w io.Writer, maxRows int, madeAt time.Time, tables ...table) error {
	b := &workbook{archive: zip.NewWriter(w), maxRows: maxRows, madeAt: madeAt}
	b.archive.RegisterCompressor(zip.Deflate, func(out io.Writer) (io.WriteCloser, error) { return flate.NewWriter(out, flate.BestSpeed) })
	for _, t := range tables {
		if err := b.addTable(ctx, t); err != nil {
			return err
		}
	}
	return b.finish()
}

// addTable goes on in "Name 2" and so on when a sheet is full.
func (b *workbook) addTable(ctx context.Context, t table) error {
	if err := b.beginSheet(t.name, t.columns); err != nil {
		return err
	}
	part := 1
	if err := t.rows(ctx, func(cells ...any) error {
		if b.rows == b.maxRows {
			part++
			if err := b.endSheet(); err != nil {
				return err
			}
			if err := b.beginSheet(fmt.Sprint(t.name, " ", part), t.columns); err != nil {
				return err
			}
		}
		return b.addRow(cells, textStyle)
	}); err != nil {
		return err
	}
	return b.endSheet()
}

func (b *workbook) beginSheet(name string, columns []column) (err error) {
	b.sheets, b.rows = append(b.sheets, name), 0
	start := `<worksheet ` + mainSpace + `><sheetViews><sheetView workbookViewId="0">` +
		`<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews><cols>`
	headings := make([]any, len(columns))
	for i, c := range columns {
		headings[i] = c.heading
		start += fmt.Sprintf(`<col min="%d" max="%[1]d" width="%d" customWidth="1"/>`, i+1, c.width)
	}
	if b.sheet, err = b.addPart(fmt.Sprintf("xl/worksheets/sheet%d.xml", len(b.sheets)), start+"</cols><sheetData>"); err != nil {
		return err
	}
	return b.addRow(headings, headingStyle)
}

func (b *workbook) endSheet() error {
	_, err := io.WriteString(b.sheet, "</sheetData></worksheet>")
	return err
}

// addRow takes up to 26 cells.
func (b *workbook) addRow(cells []any, style int) error {
	b.rows++
	b.row.Reset()
	fmt.Fprintf(&b.row, `<row r="%d">`, b.rows)
	for i, cell := range cells {
		written := text(cell, time.DateOnly)
		if written == "" {
			continue
		}
		fmt.Fprintf(&b.row, `<c r="%c%d" `, 'A'+i, b.rows)
		number := func(style int, value any) { fmt.Fprintf(&b.row, `s="%d"><v>%v</v></c>`, style, value) }
		switch value := cell.(type) {
		case int, id:
			number(plainStyle, value)
		case percentage:
			number(percentStyle, fmt.Sprintf("%.3f", value/100))
		case moment:
			number(momentStyle, serial(value.Time))
		case compliance.Day:
			number(dayStyle, int(serial(value.Date())))
		default:
			fmt.Fprintf(&b.row, `s="%d" t="inlineStr"><is><t xml:space="preserve">`, style)
			_ = xml.EscapeText(&b.row, []byte(cellText(written))) // a buffer takes any write
			b.row.WriteString("</t></is></c>")
		}
	}
	b.row.WriteString("</row>")
	_, err := b.row.WriteTo(b.sheet)
	return err
}

// serial is what the clocks showed, as a spreadsheet knows no time zones.
func serial(at time.Time) float64 {
	_, offset := at.Zone()
	return unixEpochDay + float64(at.Unix()+int64(offset))/(24*60*60)
}

// characterCode begins what a spreadsheet would read as an escaped character, as in _x000A_.
var characterCode = regexp.MustCompile(`_(x[0-9A-Fa-f]{4})`)

func cellText(written string) string {
	if strings.Contains(written, "_x") {
		written = characterCode.ReplaceAllString(written, "_x005F_$1")
	}
	if len(written) > cellBytes {
		const note = " [too long for a cell; the CSV has all of it]"
		written = strings.ToValidUTF8(written[:cellBytes-len(note)], "") + note
	}
	return written
}

func (b *workbook) addPart(name, content string) (io.Writer, error) {
	part, err := b.archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: b.madeAt})
	if err == nil {
		_, err = io.WriteString(part, xml.Header+content)
	}
	return part, err
}

func (b *workbook) finish() error {
	var sheets, links, types string
	for i, name := range b.sheets {
		sheets += fmt.Sprintf(`<sheet name="%s" sheetId="%d" r:id="rId%[2]d"/>`, name, i+1)
		links += fmt.Sprintf(`<Relationship Id="rId%d" Type="%s/worksheet" Target="worksheets/sheet%[1]d.xml"/>`, i+1, relationSpace)
		types += fmt.Sprintf(`<Override PartName="/xl/worksheets/sheet%d.xml" ContentType="%sworksheet+xml"/>`, i+1, partType)
	}
	for _, part := range [][2]string{
		{"xl/styles.xml", styles},
		{"xl/workbook.xml", `<workbook ` + mainSpace + ` xmlns:r="` + relationSpace + `"><bookViews><workbookView/></bookViews><sheets>` + sheets + `</sheets></workbook>`},
		{"xl/_rels/workbook.xml.rels", relations + links + `<Relationship Id="rId0" Type="` + relationSpace + `/styles" Target="styles.xml"/></Relationships>`},
		{"_rels/.rels", relations + `<Relationship Id="rId1" Type="` + relationSpace + `/officeDocument" Target="xl/workbook.xml"/></Relationships>`},
		{"[Content_Types].xml", `<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">` +
			`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/><Default Extension="xml" ContentType="application/xml"/>` +
			`<Override PartName="/xl/workbook.xml" ContentType="` + partType + `sheet.main+xml"/>` +
			`<Override PartName="/xl/styles.xml" ContentType="` + partType + `styles+xml"/>` + types + `</Types>`},
	} {
		if _, err := b.addPart(part[0], part[1]); err != nil {
			return err
		}
	}
	return b.archive.Close()
}
