package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"
)

const (
	// lastPage lies past the end of every list, which then shows its last page.
	lastPage = "page=1000000"
	// A page is fetched this often after its warm-up, unless that would take longer than pageBudget.
	fewestSamples, mostSamples = 3, 41
	pageBudget                 = 500 * time.Millisecond
)

// page is an address to time.
type page struct {
	name, path string
	// shows is text that proves that the page has its data.
	shows string
	paged bool
}

func (b *bench) pageList() []page {
	host := b.estate.typical
	return []page{
		{"Host list", "/minions", "/minions/", true},
		{"Host search", "/minions?q=web-fra-1", "web-fra-1", true},
		{"Hosts by security updates", "/patching?sort=-security", "/minions/", true},
		{"Dashboard totals", "/", "Overview", false},
		{"Package list", "/packages", "/packages/", true},
		{"Hosts with one package", "/packages/openssl", "/minions/", true},
		{"One host", "/minions/" + host, host, false},
		{"One host's packages", "/minions/" + host + "/packages", "/packages/", false},
		{"Vulnerabilities", "/vulnerabilities", "/vulnerabilities/CVE-", true},
		{"One vulnerability", "/vulnerabilities/" + exploitedCVE, "/minions/", true},
		{"One host's vulnerabilities", "/minions/" + host + "/vulnerabilities", "/vulnerabilities/CVE-", false},
		{"Search by CVE", "/minions?q=cve:" + exploitedCVE, "/minions/", false},
		{"Patching", "/patching", "/minions/", true},
		{"Search by grain", "/minions?q=env:staging", "/minions/", false},
		{"Search by group", "/minions?q=group:production", "/minions/", false},
		{"Package search", "/packages?q=ssl", "openssl", false},
		{"Keys", "/keys", "Keys", true},
		{"Jobs", "/jobs", "Jobs", false},
		{"Rollouts", "/rollouts", "Rollouts", false},
		{"Audit", "/audit", "Audit", false},
		{"Compliance", "/compliance", `id="percent"`, false},
		{"Compliance over a year", "/compliance?days=365", `id="percent"`, false},
		{"Compliance on a past day", "/compliance/evidence?day=" + time.Now().AddDate(0, 0, -min(b.days, daysInYear)/2).Format(time.DateOnly), `id="percent"`, false},
		{"Compliance by grain", "/compliance?by=grain:env", "staging", false},
		{"Burn-down of a package", "/compliance/burn-down?about=openssl", "openssl", false},
		{"Findings", "/compliance/findings", "minion=", false},
		{"Global search", "/search?q=web-fra-1", "web-fra-1", false},
		{"Compliance by host", "/compliance/hosts", "minion=", true},
	}
}

// pages times each page, warm and one request at a time.
func (b *bench) pages(ctx context.Context) error {
	log.Printf("timing pages; the one host is %s", b.estate.typical)
	var errs []error
	for _, variant := range []struct {
		section string
		user    *client
		last    bool
	}{
		{"Pages", b.admin, false}, {"Last pages", b.admin, true},
		{"Pages of a scoped user", b.scoped, false}, {"Last pages of a scoped user", b.scoped, true},
	} {
		for _, p := range b.pageList() {
			if variant.last && !p.paged {
				continue
			}
			if variant.last {
				p.path = withParameter(p.path, lastPage)
			}
			first, median, err := p.time(ctx, variant.user)
			if err != nil {
				errs = append(errs, err)
				continue
			}
			b.note(variant.section+", median ms", p.name, milliseconds(median))
			if !variant.last {
				b.note(variant.section+", first request, ms", p.name, milliseconds(first))
			}
		}
	}
	return errors.Join(append(errs, b.notePeak("Pages"))...)
}

func withParameter(path, parameter string) string {
	if strings.Contains(path, "?") {
		return path + "&" + parameter
	}
	return path + "?" + parameter
}

func (p page) time(ctx context.Context, user *client) (first, median time.Duration, err error) {
	warmUp, err := user.get(ctx, p.path)
	if err != nil {
		return 0, 0, err
	}
	if html, err := warmUp.text(); err != nil || !bytes.Contains(html, []byte(p.shows)) {
		return 0, 0, fmt.Errorf("%s does not show %q", p.path, p.shows)
	}
	var times []time.Duration
	for started := time.Now(); len(times) < fewestSamples || len(times) < mostSamples && time.Since(started) < pageBudget; {
		got, err := user.get(ctx, p.path)
		if err != nil {
			return 0, 0, err
		}
		times = append(times, got.took)
	}
	return warmUp.took, percentile(times, 50), nil
}

func percentile(times []time.Duration, percent int) time.Duration {
	slices.Sort(times)
	return times[len(times)*percent/100]
}
