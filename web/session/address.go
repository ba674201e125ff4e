package session

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// clientAddress follows X-Forwarded-For from the right for as long as each hop
// is a trusted proxy. Whatever lies further left, the client wrote itself.
func clientAddress(r *http.Request, trusted []netip.Prefix) string {
	client, known := parseHop(r.RemoteAddr)
	if !known {
		return ""
	}
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		previous, known := parseHop(strings.TrimSpace(hop))
		if !known || !slices.ContainsFunc(trusted, func(proxies netip.Prefix) bool { return proxies.Contains(client) }) {
			break
		}
		client = previous
	}
	return client.String()
}

// parseHop reads an address with or without a port, which some proxies add.
func parseHop(text string) (netip.Addr, bool) {
	address, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text) // a failure gives the zero address
		address = withPort.Addr()
	}
	return address.Unmap().WithZone(""), address.IsValid()
}
