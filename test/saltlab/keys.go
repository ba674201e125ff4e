package saltlab

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
)

// Bucket is a folder of the master's key store, named as key.list_all names it.
type Bucket string

// The buckets of the key store.
const (
	Accepted Bucket = "minions"
	Pending  Bucket = "minions_pre"
	Rejected Bucket = "minions_rejected"
	Denied   Bucket = "minions_denied"
)

// PlantKey puts a new public key that no minion holds into the key store,
// replacing any with that bucket and id. The id may be any file name.
func (l *Lab) PlantKey(t TB, bucket Bucket, id string) {
	t.Helper()
	_, public := newKeyPair(t)
	l.storeKey(t, bucket, id, public)
}

// Keys lists a bucket's ids in order, straight from the master's disk.
func (l *Lab) Keys(t TB, bucket Bucket) []string {
	t.Helper()
	entries, err := os.ReadDir(l.bucketDir(bucket))
	must(t, err)
	ids := make([]string, len(entries))
	for i, entry := range entries {
		ids[i] = entry.Name()
	}
	return ids
}

func (l *Lab) bucketDir(bucket Bucket) string {
	return filepath.Join(l.ConfigDir, "pki/master", string(bucket))
}

func (l *Lab) storeKey(t TB, bucket Bucket, id, public string) {
	t.Helper()
	if strings.Contains(id, "/") {
		t.Fatalf("saltlab: Salt stores a key under its id, so %q cannot be one", id)
	}
	writeFile(t, filepath.Join(l.bucketDir(bucket), id), public)
}

func (l *Lab) holdsKey(bucket Bucket, id, public string) bool {
	stored, err := os.ReadFile(filepath.Join(l.bucketDir(bucket), id))
	return err == nil && strings.TrimSpace(string(stored)) == public
}

func newKeyPair(t TB) (private, public string) {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	der, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	must(t, err)
	return pemText("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)), strings.TrimSpace(pemText("PUBLIC KEY", der))
}
