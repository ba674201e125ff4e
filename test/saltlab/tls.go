package saltlab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"path/filepath"
	"time"
)

// writeCertificates writes ca.pem, and api.pem and api.key for the loopback
// address, and returns a pool that trusts the CA.
func writeCertificates(t TB, dir string) *x509.CertPool {
	t.Helper()
	ca, caKey := issue(t, &x509.Certificate{
		Subject:               pkix.Name{CommonName: "saltlab CA"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil, nil)
	leaf, leafKey := issue(t, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "salt-api"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca, caKey)
	keyDER, err := x509.MarshalPKCS8PrivateKey(leafKey)
	must(t, err)
	writeFile(t, filepath.Join(dir, "ca.pem"), pemText("CERTIFICATE", ca.Raw))
	writeFile(t, filepath.Join(dir, "api.pem"), pemText("CERTIFICATE", leaf.Raw))
	writeFile(t, filepath.Join(dir, "api.key"), pemText("PRIVATE KEY", keyDER))
	pool := x509.NewCertPool()
	pool.AddCert(ca)
	return pool
}

// issue signs template with a new key; without an issuer it is self-signed.
func issue(t TB, template, issuer *x509.Certificate, issuerKey *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	if issuer == nil {
		issuer, issuerKey = template, key
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 0, 7)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, &key.PublicKey, issuerKey)
	must(t, err)
	certificate, err := x509.ParseCertificate(der)
	must(t, err)
	return certificate, key
}

func pemText(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
