package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/account/accounttest"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
)

// accessEnvironment configures a console with a data folder and a simulated master of its own.
func accessEnvironment(t *testing.T) []string {
	t.Helper()
	sim, err := saltsim.Start(saltsim.Options{})
	apptest.Must(t, err)
	t.Cleanup(sim.Close)
	dir := t.TempDir()
	apptest.Must(t, os.WriteFile(filepath.Join(dir, "ca.pem"), sim.CAPEM(), 0o600))
	return []string{"SALTERN_LISTEN=127.0.0.1:0", "SALTERN_DATA_DIR=" + filepath.Join(dir, "data"), "SALTERN_SALT_URL=" + sim.URL(),
		"SALTERN_SALT_USERNAME=" + sim.Username(), "SALTERN_SALT_PASSWORD=" + sim.Password(), "SALTERN_SALT_CA_FILE=" + filepath.Join(dir, "ca.pem")}
}

func TestUserRecoversAnAdminWhetherOrNotTheConsoleRuns(t *testing.T) {
	t.Parallel()
	env := accessEnvironment(t)
	user := func(args ...string) *program {
		p := startProgram(t, env, append([]string{"user"}, args...)...)
		apptest.Must(t, p.Wait())
		return p
	}
	wantRefusal(t, "no database", env, "user", "list")
	console := startProgram(t, env, "serve")
	client := console.client(t)
	for range 10 {
		client.Form("/login", url.Values{"username": {"admin"}}).Want(http.StatusUnauthorized)
	}
	client.Form("/login", url.Values{"username": {"admin"}}).Want(http.StatusTooManyRequests)
	client.SignIn("admin", user("reset", "admin").await(t, `with the password (\S+)\n`))
	client.Get("/api/auth/me").Want(http.StatusOK, `"must_change_pw":true`)
	wantRefusal(t, `no user "nobody"`, env, "user", "reset", "nobody")
	console.stop(t)

	user("create", "spare", "--role=viewer")
	user("reset", "spare", "--make-admin")
	user("list").await(t, `(spare +password +enabled +viewer, admin)`)
}

func TestTLSForTheConsoleAndToTheProvider(t *testing.T) {
	t.Parallel()
	// This server lends its certificate, and stands in for a provider that is down.
	down := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer down.Close()
	key, err := x509.MarshalPKCS8PrivateKey(down.TLS.Certificates[0].PrivateKey)
	apptest.Must(t, err)
	certFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	apptest.Must(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: down.Certificate().Raw}), 0o600))
	apptest.Must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))

	console := startProgram(t, accessEnvironment(t), "serve", "--tls-cert-file", certFile, "--tls-key-file", keyFile)
	response, err := down.Client().PostForm(console.await(t, `running at (https://\S+)\n`)+"/api/auth/logout", nil)
	apptest.Must(t, err)
	apptest.Must(t, response.Body.Close())
	if response.Header.Get("Strict-Transport-Security") == "" || !strings.Contains(response.Header.Get("Set-Cookie"), "Secure") {
		t.Errorf("over TLS the headers are %v", response.Header)
	}

	flags := signInFlags{OIDCIssuer: down.URL, OIDCClientID: "saltern", OIDCRole: []string{"admin=admins"}}
	for caFile, cause := range map[string]string{"": "certificate", certFile: "502"} {
		flags.OIDCCAFile = caFile
		provider, err := flags.provider(&url.URL{Scheme: "https", Host: "saltern.invalid"})
		apptest.Must(t, err)
		_, _, err = provider.Begin(t.Context())
		if !strings.Contains(fmt.Sprint(errors.Unwrap(err)), cause) {
			t.Errorf("with the CA file %q: %v, want a cause with %q", caFile, err, cause)
		}
	}

	config, err := networkFlags{TLSCertFile: certFile, TLSKeyFile: keyFile}.tlsConfig(newLogger(0))
	apptest.Must(t, err)
	for _, renewal := range [][]byte{pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: down.Certificate().Raw}), nil} {
		// A chain of two stands in for a renewal, and an empty file for one that is half written.
		apptest.Must(t, os.WriteFile(certFile, append(renewal, renewal...), 0o600))
		if served, err := config.GetCertificate(&tls.ClientHelloInfo{}); err != nil || len(served.Certificate) != 2 {
			t.Errorf("the renewed certificate is not served: %v", err)
		}
	}
}

func TestSignInAndProxySettings(t *testing.T) {
	t.Parallel()
	env, provider := accessEnvironment(t), accounttest.StartProvider(t)
	sso := []string{"serve", "--public-url=https://saltern.invalid", "--oidc-client-id=saltern", "--oidc-issuer=" + provider.Issuer()}
	for reason, args := range map[string][]string{
		"nobody could sign in":     {"serve", "--no-local-passwords"},
		"needs --public-url":       {"serve", "--oidc-issuer=" + provider.Issuer()},
		"at least one --oidc-role": sso,
		"is not ROLE=GROUP":        append(sso[:4:4], "--oidc-role=admins"),
		"must be an https URL":     append(sso[:3:3], "--oidc-issuer=http://sso.invalid", "--oidc-role=admin=cn=a,ou=b"),
		"--trusted-proxies":        {"serve", "--trusted-proxies=10.0.0.1,proxy"},
		"go together":              {"serve", "--tls-key-file=key.pem"},
		"--session-idle":           {"serve", "--session-idle=0s"},
		"--public-url must":        {"serve", "--public-url=https://saltern.invalid/a/../b"},
	} {
		wantRefusal(t, reason, env, args...)
	}

	public, err := networkFlags{PublicURL: "https://Saltern.invalid:443/patching/"}.publicURL()
	apptest.Must(t, err)
	client, err := signInFlags{OIDCIssuer: provider.Issuer(), OIDCClientID: "saltern", OIDCRole: []string{"admin=admins"}}.provider(public)
	apptest.Must(t, err)
	address, _, err := client.Begin(t.Context())
	if err != nil || !strings.Contains(address, url.QueryEscape("https://saltern.invalid/patching/login/sso/callback")+"&") {
		t.Errorf("the sign-in goes to %s (%v)", address, err)
	}
}
