package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/alecthomas/kong"
)

const healthTimeout = 5 * time.Second

// healthCommand takes serve's own settings, so that in a container it needs no arguments.
type healthCommand struct {
	Config      kong.ConfigFlag `placeholder:"FILE" help:"The config file that serve uses."`
	Listen      string          `default:"127.0.0.1:8080" help:"The address that the console serves on."`
	TLSCertFile string          `name:"tls-cert-file" type:"path" placeholder:"FILE" help:"The console's certificate, if it serves HTTPS."`
}

func (c healthCommand) Run(ctx context.Context, out io.Writer) (err error) {
	if err := checkListen(c.Listen); err != nil {
		return err
	}
	transport, scheme := &http.Transport{DisableKeepAlives: true}, "http"
	if c.TLSCertFile != "" {
		scheme = "https"
		if transport.TLSClientConfig, err = trustOnly(c.TLSCertFile); err != nil {
			return fmt.Errorf("--tls-cert-file: %w", err)
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://"+c.Listen+"/readyz", nil)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	if request.URL.Hostname() == "" {
		request.URL.Host = net.JoinHostPort("localhost", request.URL.Port())
	}
	response, err := (&http.Client{Transport: transport, Timeout: healthTimeout}).Do(request)
	if err != nil {
		return fmt.Errorf("the console is not answering: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 200)) // the status alone will do
		return fmt.Errorf("the console is not ready: %s: %s", response.Status, strings.TrimSpace(string(reason)))
	}
	_, err = fmt.Fprintln(out, "ready")
	return err
}

// trustOnly verifies a server against its own certificate, which seldom names the address it listens on.
func trustOnly(certFile string) (*tls.Config, error) {
	content, err := os.ReadFile(certFile)
	if err != nil {
		return nil, err
	}
	block, rest := pem.Decode(content)
	for block != nil && block.Type != "CERTIFICATE" {
		block, rest = pem.Decode(rest)
	}
	if block == nil {
		return nil, fmt.Errorf("%s holds no PEM certificate", certFile)
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(certificate)
	if len(certificate.DNSNames) > 0 {
		config.ServerName = strings.Replace(certificate.DNSNames[0], "*", "any", 1)
	} else if len(certificate.IPAddresses) > 0 {
		config.ServerName = certificate.IPAddresses[0].String()
	}
	return config, nil
}
