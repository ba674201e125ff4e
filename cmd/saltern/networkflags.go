package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
)

// networkFlags say how browsers reach the console.
type networkFlags struct {
	PublicURL      string   `placeholder:"URL" help:"The address that users open, if a proxy is in front. It may have a path."`
	TrustedProxies []string `placeholder:"CIDR" help:"The addresses or networks of your proxies. Only their X-Forwarded-For is believed."`
	TLSCertFile    string   `name:"tls-cert-file" type:"path" placeholder:"FILE" help:"Serve HTTPS with this PEM certificate chain. A renewed one needs no restart."`
	TLSKeyFile     string   `name:"tls-key-file" type:"path" placeholder:"FILE" help:"The certificate's private key."`
}

// plainPath matches a path that is written alike in links, cookies and requests.
var plainPath = regexp.MustCompile(`^(/[\w~-][\w.~-]*)*/?$`)

func (f networkFlags) publicURL() (*url.URL, error) {
	if f.PublicURL == "" {
		return nil, nil
	}
	public, err := url.Parse(f.PublicURL)
	if err != nil || public.Scheme != "http" && public.Scheme != "https" || public.Hostname() == "" ||
		strings.ContainsAny(f.PublicURL, "?#") || public.User != nil || !plainPath.MatchString(public.EscapedPath()) {
		return nil, errors.New("--public-url must look like https://patch.example.com or https://example.com/patching")
	}
	// Browsers write an origin in lower case and without its default port.
	public.Host = strings.TrimSuffix(strings.ToLower(public.Host), map[string]string{"http": ":80", "https": ":443"}[public.Scheme])
	return public, nil
}

func (f networkFlags) proxies() ([]netip.Prefix, error) {
	var networks []netip.Prefix
	for _, text := range f.TrustedProxies {
		text = strings.TrimSpace(text)
		if address, err := netip.ParseAddr(text); err == nil {
			text = netip.PrefixFrom(address, address.BitLen()).String()
		}
		network, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, fmt.Errorf("--trusted-proxies: %q is not an address or a network such as 10.0.0.0/24", text)
		}
		networks = append(networks, network)
	}
	return networks, nil
}

// tlsConfig is nil for plain HTTP. It reads the files for each new connection, so it follows renewals.
func (f networkFlags) tlsConfig(logger *slog.Logger) (*tls.Config, error) {
	if f.TLSCertFile == "" && f.TLSKeyFile == "" {
		return nil, nil
	}
	if f.TLSCertFile == "" || f.TLSKeyFile == "" {
		return nil, errors.New("--tls-cert-file and --tls-key-file go together")
	}
	var latest atomic.Pointer[tls.Certificate]
	load := func() error {
		certificate, err := tls.LoadX509KeyPair(f.TLSCertFile, f.TLSKeyFile)
		if err == nil {
			latest.Store(&certificate)
		}
		return err
	}
	if err := load(); err != nil {
		return nil, fmt.Errorf("--tls-cert-file and --tls-key-file: %w", err)
	}
	var failing atomic.Bool
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if err := load(); !failing.Swap(err != nil) && err != nil {
			logger.Warn("cannot read the TLS certificate; serving the previous one", "error", err)
		}
		return latest.Load(), nil
	}}, nil
}
