package fleet

import (
	"cmp"
	"maps"
	"math/bits"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/slicex"
)

// maxAddresses is how many of a minion's addresses it can be found by.
const maxAddresses = 256

// link is what kind of interface an address is on. The one that is likeliest to reach the minion comes first.
type link int

const (
	physical link = iota
	// unlisted addresses are in the grains, but under no interface.
	unlisted
	tunnel
	// internal ones lead to the minion's own containers and guests, and are the same on many minions.
	internal
)

// These are the names that Linux, the BSDs and Windows give to such interfaces, in lower case.
var (
	tunnelName   = regexp.MustCompile(`^(tun|tap|wg|tailscale|zt|nebula|lo:|lo\d*$)|loopback`)
	internalName = regexp.MustCompile(`^(docker|br-[0-9a-f]+$|veth|virbr|vboxnet|vmnet|cni|flannel|cali|cilium|kube-|lxcbr|lxdbr|incusbr|podman|nodelocaldns)`)
)

func linkOf(name string) link {
	switch name = strings.ToLower(name); {
	case internalName.MatchString(name):
		return internal
	case tunnelName.MatchString(name):
		return tunnel
	}
	return physical
}

// addresses returns those that the minion can be reached at, the one to show first. That is on a real interface, IPv4,
// and closest to the default gateway, in this order of weight. An internal one counts only if there is no other.
func (g grains) addresses() []string {
	type found struct {
		netip.Addr
		link
	}
	var all []found
	seen := map[netip.Addr]bool{}
	add := func(value any, on link) {
		for _, address := range usableAddresses(value) {
			if !seen[address] {
				seen[address], all = true, append(all, found{address, on})
			}
		}
	}
	for _, grain := range []string{"ip4_interfaces", "ip6_interfaces", "ip_interfaces"} {
		interfaces, _ := g[grain].(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(interfaces)) {
			add(interfaces[name], linkOf(name))
		}
	}
	for _, grain := range []string{"fqdn_ip4", "ipv4", "fqdn_ip6", "ipv6"} {
		add(g[grain], unlisted)
	}
	gateways := slices.Concat(usableAddresses(g["ip4_gw"]), usableAddresses(g["ip6_gw"]))
	closeness := func(address netip.Addr) (most int) {
		for _, gateway := range gateways {
			most = max(most, sharedBits(address, gateway))
		}
		return most
	}
	slices.SortStableFunc(all, func(a, b found) int {
		return cmp.Or(int(a.link-b.link), a.BitLen()-b.BitLen(), closeness(b.Addr)-closeness(a.Addr))
	})
	if first := slices.IndexFunc(all, func(a found) bool { return a.link == internal }); first >= 0 {
		all = all[:max(first, 1)]
	}
	return slicex.Map(all[:min(len(all), maxAddresses)], found.String)
}

// usableAddresses returns the addresses in a string or list, without loopback and link-local ones.
func usableAddresses(value any) []netip.Addr {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	var addresses []netip.Addr
	for _, item := range list {
		text, _ := item.(string)
		if address, err := netip.ParseAddr(text); err == nil && address.IsGlobalUnicast() {
			addresses = append(addresses, address.Unmap().WithZone(""))
		}
	}
	return addresses
}

func sharedBits(a, b netip.Addr) (shared int) {
	if a.BitLen() != b.BitLen() {
		return 0
	}
	other := b.AsSlice()
	for i, octet := range a.AsSlice() {
		if shared += bits.LeadingZeros8(octet ^ other[i]); octet != other[i] {
			break
		}
	}
	return shared
}
