package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// clockTick is the unit of the times in /proc, on every architecture that Go runs on.
const clockTick = 10 * time.Millisecond

// cpu returns the processor time that Saltern and its PostgreSQL have used so far.
func (s *server) cpu() (saltern, database time.Duration) {
	type process struct {
		parent      int
		own, reaped time.Duration
	}
	processes := map[int]process{}
	paths, _ := filepath.Glob("/proc/[0-9]*/stat") // fails only on a malformed pattern
	for _, path := range paths {
		// A process that has just ended is counted with its parent.
		stat, _ := os.ReadFile(path)
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) < 15 {
			continue
		}
		ticks := func(i int) time.Duration { return time.Duration(whole(fields[i])+whole(fields[i+1])) * clockTick }
		processes[whole(filepath.Base(filepath.Dir(path)))] = process{whole(fields[1]), ticks(11), ticks(13)}
	}
	pid := s.process.Process.Pid
	for _, p := range processes {
		if p.parent == pid || processes[p.parent].parent == pid {
			database += p.own + p.reaped
		}
	}
	return processes[pid].own, database
}

// peakMemory returns the most MiB that Saltern has had resident since the last call.
func (s *server) peakMemory() (float64, error) {
	dir := fmt.Sprint("/proc/", s.process.Process.Pid)
	kib := whole(strings.TrimSuffix(procField(dir+"/status", "VmHWM"), " kB"))
	if kib == 0 {
		return 0, fmt.Errorf("%s/status does not give the peak memory", dir)
	}
	const resetPeak = "5"
	return float64(kib) / 1024, os.WriteFile(dir+"/clear_refs", []byte(resetPeak), 0o600)
}

// procField returns a value from a file of "name: value" lines, or "".
func procField(path, name string) string {
	content, _ := os.ReadFile(path)
	for line := range strings.Lines(string(content)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func whole(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}
