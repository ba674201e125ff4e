package rollout

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/rollout/store"
)

// assignWaves returns hosts in the order in which they will go, each with its wave.
// No wave spans two tiers. clusters are the values of the spread grain.
func assignWaves(hosts []Host, options Options, openings map[int64]maintenance.Opening, clusters map[int64]string) []Host {
	// Taking one of each cluster in turn lets a wave run side by side.
	turn, seen := map[int64]int{}, map[string]int{}
	for _, host := range hosts {
		turn[host.Ref] = seen[clusters[host.Ref]]
		seen[clusters[host.Ref]]++
	}
	last := map[bool]int{true: 1}
	hosts = slices.SortedStableFunc(slices.Values(hosts), func(a, b Host) int {
		return cmp.Or(last[options.chose(b)]-last[options.chose(a)], a.tier-b.tier, last[a.HostsControl]-last[b.HostsControl],
			openings[a.Ref].Start.Compare(openings[b.Ref].Start), turn[a.Ref]-turn[b.Ref])
	})
	size := cmp.Or(options.WaveSize, max(1, (len(hosts)*options.WavePercent+99)/100))
	wave, room := 0, *options.Canary
	for i := range hosts {
		// Losing the master or the console would strand whatever ran beside it.
		if room == 0 || i > 0 && (hosts[i].HostsControl && !hosts[i-1].HostsControl || hosts[i].tier != hosts[i-1].tier) {
			wave, room = wave+1, size
		}
		hosts[i].Wave = new(wave)
		room--
	}
	return hosts
}

func grainValues(ctx context.Context, queries *store.Queries, grain string, refs []int64) (map[int64]string, error) {
	values := map[int64]string{}
	if grain == "" {
		return values, nil
	}
	rows, err := queries.GrainValues(ctx, store.GrainValuesParams{Path: strings.Split(grain, ":"), Refs: refs})
	if err != nil {
		return nil, fmt.Errorf("read the grain %s: %w", grain, err)
	}
	for _, row := range rows {
		values[row.MinionRef] = row.Value
	}
	return values, nil
}

// controlNames are what the masters and this console's machine are known to be called.
func (s *Service) controlNames() []string {
	var names []string
	if own, err := os.Hostname(); err == nil {
		names = append(names, strings.ToLower(own))
	}
	for _, master := range s.Masters {
		if address, err := url.Parse(master.Config().URL); err == nil {
			names = append(names, strings.ToLower(address.Hostname()))
		}
	}
	// Every machine is called these.
	return slices.DeleteFunc(names, func(name string) bool {
		address, err := netip.ParseAddr(name)
		return name == "localhost" || err == nil && address.IsLoopback()
	})
}
