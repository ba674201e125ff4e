package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// report is a table for each section, with a column for each size, which counts unit.
type report struct {
	sizes    []int
	unit     string
	sections []*section
	// failures are those of parts, which do not stop the others.
	failures error
}

func (r *report) fail(err error) {
	if err != nil {
		log.Print(err)
		r.failures = errors.Join(r.failures, err)
	}
}

type section struct {
	title  string
	rows   []string
	values map[string]map[int]float64
}

func (r *report) add(title, row string, size int, value float64) {
	log.Printf("%s: %s: %s", title, row, figure(value))
	i := slices.IndexFunc(r.sections, func(s *section) bool { return s.title == title })
	if i < 0 {
		i, r.sections = len(r.sections), append(r.sections, &section{title: title, values: map[string]map[int]float64{}})
	}
	s := r.sections[i]
	if s.values[row] == nil {
		s.rows, s.values[row] = append(s.rows, row), map[int]float64{}
	}
	s.values[row][size] = value
}

func (r *report) print(out io.Writer) {
	var text strings.Builder
	fmt.Fprintf(&text, "%d cores of %s with %d GiB, shared by Saltern, PostgreSQL, the simulator and the client. %s.\n",
		runtime.NumCPU(), procField("/proc/cpuinfo", "model name"),
		whole(strings.TrimSuffix(procField("/proc/meminfo", "MemTotal"), " kB"))>>20, runtime.Version())
	text.WriteString("Requests are signed in, accept gzip, and are timed to the last byte. docs/performance.md has the method.\n")
	first, last := r.sizes[0], r.sizes[len(r.sizes)-1]
	for _, s := range r.sections {
		heading := []string{s.title}
		for _, size := range r.sizes {
			heading = append(heading, figure(float64(size))+" "+r.unit)
		}
		if first != last {
			heading = append(heading, "Ratio")
		}
		fmt.Fprintf(&text, "\n| %s |\n|---|%s\n", strings.Join(heading, " | "), strings.Repeat("--:|", len(heading)-1))
		for _, row := range s.rows {
			cells, values := make([]string, len(heading)), s.values[row]
			cells[0] = row
			for i, size := range r.sizes {
				if value, measured := values[size]; measured {
					cells[i+1] = figure(value)
				}
			}
			if first != last && values[first] > 0 && values[last] > 0 {
				cells[len(cells)-1] = fmt.Sprintf("%.1f×", values[last]/values[first])
			}
			fmt.Fprintf(&text, "| %s |\n", strings.Join(cells, " | "))
		}
	}
	_, _ = io.WriteString(out, text.String()) // nobody is left to tell
}

// figure writes a number with thousands separators, and decimals only where they matter.
func figure(value float64) string {
	switch {
	case value == float64(int64(value)) || value >= 100:
	case value < 10:
		return strconv.FormatFloat(value, 'f', 2, 64)
	default:
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	digits := strconv.FormatFloat(value, 'f', 0, 64)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
