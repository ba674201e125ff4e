package fleet

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"maps"
	"math/bits"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/fleet/store"
	"github.com/saltern/saltern/internal/postgres"
)

const maxColumnBytes = 200

// grains are written by the minion, so any of them may be missing or of any type.
type grains map[string]any

// decodeGrains returns the grains and their JSON in a form that PostgreSQL
// accepts and that is the same for the same grains. Anything but an object is no grains.
func decodeGrains(raw json.RawMessage) (grains, []byte) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var decoded map[string]any
	if decoder.Decode(&decoded) != nil {
		return nil, nil
	}
	decoded, _ = postgres.Value(decoded).(map[string]any)
	encoded, err := json.Marshal(decoded)
	if err != nil {
		return nil, nil
	}
	return decoded, encoded
}

func (g grains) columns() store.SaveGrainColumnsParams {
	return store.SaveGrainColumnsParams{
		Ip: g.primaryIP(), Os: g.text("os"), OsFamily: g.text("os_family"), Osrelease: g.text("osrelease"),
		Kernel: g.text("kernel"), Kernelrelease: g.text("kernelrelease"), VirtualType: g.text("virtual"),
		NumCpus: g.count("num_cpus"), MemTotalMb: g.count("mem_total"), Saltversion: g.text("saltversion"),
	}
}

func (g grains) text(name string) string {
	switch value := g[name].(type) {
	case string:
		return postgres.Clip(value, maxColumnBytes)
	case json.Number:
		return postgres.Clip(value.String(), maxColumnBytes)
	}
	return ""
}

func (g grains) count(name string) *int64 {
	value, err := strconv.ParseFloat(strings.TrimSpace(g.text(name)), 64)
	if err != nil || !(value >= 0 && value < 1<<53) {
		return nil
	}
	return new(int64(value))
}

// primaryIP is the address of a real interface that is closest to the default
// gateway; failing that, the first usable address that the grains mention.
func (g grains) primaryIP() string {
	interfaces, _ := g["ip4_interfaces"].(map[string]any)
	var physical []netip.Addr
	for _, name := range slices.Sorted(maps.Keys(interfaces)) {
		if !isVirtualInterface(name) {
			physical = append(physical, usableAddresses(interfaces[name])...)
		}
	}
	if gateway := usableAddresses(g["ip4_gw"]); len(gateway) > 0 {
		slices.SortStableFunc(physical, func(a, b netip.Addr) int {
			return sharedBits(b, gateway[0]) - sharedBits(a, gateway[0])
		})
	}
	if all := slices.Concat(physical, usableAddresses(g["fqdn_ip4"]), usableAddresses(g["ipv4"])); len(all) > 0 {
		return all[0].String()
	}
	return ""
}

func isVirtualInterface(name string) bool {
	return slices.ContainsFunc([]string{"docker", "br-", "veth", "virbr", "cni", "flannel", "cali", "cilium", "kube-", "lxcbr", "lxdbr", "podman", "tun", "tap"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) }) || name == "lo"
}

// usableAddresses returns the IPv4 addresses in a string or list, without loopback and link-local ones.
func usableAddresses(value any) []netip.Addr {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	var addresses []netip.Addr
	for _, item := range list {
		text, _ := item.(string)
		if address, err := netip.ParseAddr(text); err == nil && address.Is4() && address.IsGlobalUnicast() {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func sharedBits(a, b netip.Addr) int {
	return bits.LeadingZeros32(binary.BigEndian.Uint32(a.AsSlice()) ^ binary.BigEndian.Uint32(b.AsSlice()))
}
