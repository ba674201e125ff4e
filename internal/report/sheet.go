package report

import (
	"io"
	"time"
)

// Sheet is a CSV file that is yet to be written.
type Sheet struct {
	Filename string
	Headings []string
	// Fill adds the rows.
	Fill func(CSV) error
}

// Write streams the file.
func (s Sheet) Write(w io.Writer) error {
	file := NewCSV(w, s.Headings...)
	if err := s.Fill(file); err != nil {
		return err
	}
	return file.Flush()
}

// YesNoCell is how a sheet writes a truth.
func YesNoCell(is bool) string {
	if is {
		return "yes"
	}
	return "no"
}

// MomentCell is how a sheet writes a time, or none.
func MomentCell(at *time.Time) string {
	if at == nil {
		return ""
	}
	return at.UTC().Format(time.RFC3339)
}
