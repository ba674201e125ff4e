package hostlist

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/xuri/excelize/v2"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/fault"
)

const (
	maxUnpackedBytes = 96 << 20
	maxSheets        = 50
)

type sheet struct {
	name   string
	rows   []row
	hidden int
}

func readWorkbook(content []byte) (list List, err error) {
	damaged := unreadable("This is not an .xlsx or .ods workbook, or it is damaged or has a password. Save it again as .xlsx, .ods or CSV.")
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return List{}, damaged
	}
	// archive/zip never yields more than a part declares.
	var unpacked uint64
	for _, part := range archive.File {
		if unpacked += min(part.UncompressedSize64, maxUnpackedBytes+1); unpacked > maxUnpackedBytes {
			return List{}, fault.New(fault.TooLarge, "too_large", "The workbook unpacks to more than %d MiB. Keep only the hosts, or save them as CSV.", maxUnpackedBytes>>20)
		}
	}
	var chosen sheet
	var others []string
	// excelize indexes by numbers that it takes from the file, and so can panic.
	err = background.Catch(func() (err error) {
		chosen, others, err = readHostSheet(archive, content)
		return err
	})
	if fault.Is(err, fault.Internal) {
		err = damaged
	}
	if err != nil {
		return List{}, err
	}
	if list, err = interpret(chosen.rows); err != nil {
		return List{}, err
	}
	if len(others) > 0 {
		list.Notes = append(list.Notes, fmt.Sprintf("Only the sheet %s is read, not %s.", quote(chosen.name), fault.Names(others)))
	}
	if chosen.hidden > 0 {
		list.Notes = append(list.Notes, fmt.Sprintf("Rows that the sheet hides are included: %d.", chosen.hidden))
	}
	return list, nil
}

// readHostSheet also names the other sheets that hold anything.
func readHostSheet(archive *zip.Reader, content []byte) (chosen sheet, others []string, err error) {
	if part, err := archive.Open("content.xml"); err == nil {
		defer func() { _ = part.Close() }()
		return readOpenDocument(part)
	}
	book, err := excelize.OpenReader(bytes.NewReader(content), excelize.Options{UnzipSizeLimit: maxUnpackedBytes})
	if err != nil {
		return sheet{}, nil, err
	}
	defer func() { _ = book.Close() }()
	if book.SheetCount == 0 {
		return sheet{}, nil, errors.New("the workbook has no sheet")
	}
	return chooseSheet(book)
}

// chooseSheet takes the visible sheet whose first rows look most like a list of
// hosts and, among equals, the one that was open when the file was saved.
func chooseSheet(book *excelize.File) (chosen sheet, others []string, err error) {
	names := book.GetSheetList()
	if len(names) > maxSheets {
		return sheet{}, nil, fault.New(fault.TooLarge, "too_large", "The workbook has more than %d sheets. Keep only the one with the hosts.", maxSheets)
	}
	best, active := -1, book.GetSheetName(book.GetActiveSheetIndex())
	for _, name := range names {
		if visible, _ := book.GetSheetVisible(name); !visible {
			continue
		}
		// A chart cannot be read as rows. If the chosen sheet is faulty, reading it in full says so.
		head, err := readSheet(book, name, headRows)
		if err == nil && len(head.rows) == 0 {
			continue
		}
		others = append(others, quote(name))
		if score := likeness(head.rows); score > best || score == best && name == active {
			best, chosen.name = score, name
		}
	}
	if best < 0 {
		return sheet{}, nil, nil
	}
	chosen, err = readSheet(book, chosen.name, MaxHosts+headRows+1)
	return chosen, slices.DeleteFunc(others, func(name string) bool { return name == quote(chosen.name) }), err
}

func likeness(rows []row) (score int) {
	if headingIndex(rows) >= 0 {
		score++
	}
	if slices.ContainsFunc(rows, hasFingerprint) {
		score += 2
	}
	return score
}

// readSheet returns up to limit rows, with cells as the spreadsheet shows them.
func readSheet(book *excelize.File, name string, limit int) (sheet, error) {
	rows, err := book.Rows(name)
	if err != nil {
		return sheet{}, err
	}
	defer func() { _ = rows.Close() }()
	var table grid
	hidden := 0
	for line := 1; len(table.rows) < limit && rows.Next(); line++ {
		if line > excelize.TotalRows {
			return sheet{}, tooManyRows()
		}
		isHidden := rows.GetRowOpts().Hidden
		cells, err := rows.Columns()
		if err != nil {
			return sheet{}, err
		}
		if isHidden && len(cells) > 0 {
			hidden++
		}
		if err := table.add(line, cells); err != nil {
			return sheet{}, err
		}
	}
	return sheet{name, table.rows, hidden}, rows.Error()
}
