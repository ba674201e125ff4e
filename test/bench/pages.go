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

	"github.com/saltern/saltern/internal/slicex"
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

func (b *bench) pages(ctx context.Context) error { return timePages(ctx, b) }

// timePages times each page, warm and one request at a time. Several consoles take turns, so that the machine's moods strike all alike.
func timePages(ctx context.Context, consoles ...*bench) error {
	log.Printf("timing pages; the one host is %s", consoles[0].estate.typical)
	var errs []error
	for _, variant := range []struct {
		section      string
		scoped, last bool
	}{
		{"Pages", false, false}, {"Last pages", false, true},
		{"Pages of a scoped user", true, false}, {"Last pages of a scoped user", true, true},
	} {
		for i, p := range consoles[0].pageList() {
			if variant.last && !p.paged {
				continue
			}
			visits := slicex.Map(consoles, func(b *bench) *visit {
				v := &visit{page: b.pageList()[i], user: b.admin}
				if variant.scoped {
					v.user = b.scoped
				}
				if variant.last {
					v.path = withParameter(v.path, lastPage)
				}
				return v
			})
			if err := timeVisits(ctx, visits); err != nil {
				errs = append(errs, err)
				continue
			}
			for j, b := range consoles {
				b.note(variant.section+", median ms", p.name, milliseconds(percentile(visits[j].times, 50)))
				if !variant.last {
					b.note(variant.section+", first request, ms", p.name, milliseconds(visits[j].first))
				}
			}
		}
	}
	for _, b := range consoles {
		errs = append(errs, b.notePeak("Pages"))
	}
	return errors.Join(errs...)
}

func withParameter(path, parameter string) string {
	if strings.Contains(path, "?") {
		return path + "&" + parameter
	}
	return path + "?" + parameter
}

// visit is one user's requests for a page.
type visit struct {
	page
	user  *client
	first time.Duration
	times []time.Duration
}

func timeVisits(ctx context.Context, visits []*visit) error {
	for _, v := range visits {
		warmUp, err := v.user.get(ctx, v.path)
		if err != nil {
			return err
		}
		if html, err := warmUp.text(); err != nil || !bytes.Contains(html, []byte(v.shows)) {
			return fmt.Errorf("%s does not show %q", v.path, v.shows)
		}
		v.first = warmUp.took
	}
	for started, samples := time.Now(), 0; samples < fewestSamples || samples < mostSamples && time.Since(started) < pageBudget; samples++ {
		for _, v := range visits {
			got, err := v.user.get(ctx, v.path)
			if err != nil {
				return err
			}
			v.times = append(v.times, got.took)
		}
	}
	return nil
}

func percentile(times []time.Duration, percent int) time.Duration {
	slices.Sort(times)
	return times[len(times)*percent/100]
}
