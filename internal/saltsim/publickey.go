package saltsim

import (
	"crypto/sha512"
	"encoding/base64"
	"maps"
)

// SetSalt3008 upgrades or downgrades the master. Release 3008.2 hashes a key with its first
// and last lines, and keeps one key for an id that is not denied: it lists only the
// rejected, or else the pending one, and any change removes the others.
func (m *Master) SetSalt3008(on bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.salt3008 = on
}

// PlantKey puts another machine's key in a bucket beside the minion's own, as a copied file would.
func (m *Master) PlantKey(bucket KeyState, id string) {
	m.withHost(id, func(*host) { m.keys[bucket][id] = bucket.String() + " key of " + id })
}

func (m *Master) hidden(bucket KeyState, id string) bool {
	return m.salt3008 && (bucket == Accepted && m.keys[Pending][id] != "" || (bucket == Accepted || bucket == Pending) && m.keys[Rejected][id] != "")
}

func pemBody(key string) string {
	sum := sha512.Sum512([]byte(key))
	text := base64.StdEncoding.EncodeToString(sum[:])
	return text[:64] + "\n" + text[64:] + "\n"
}

func pemText(key string) string {
	return "-----BEGIN PUBLIC KEY-----\n" + pemBody(key) + "-----END PUBLIC KEY-----"
}

func (m *Master) fingerprints(match any, hashType string) deferred {
	hashed := pemBody
	if m.salt3008 {
		hashed = pemText
	}
	return m.describeKeys(m.matchKeys(words(match), true), func(key string) string { return fingerprint(hashed(key), hashType) })
}

func (m *Master) describeKeys(found keyNames, describe func(key string) string) deferred {
	keys := map[string]map[string]string{}
	for _, bucket := range buckets() {
		keys[bucket.directory()] = maps.Clone(m.keys[bucket])
	}
	keys["local"] = map[string]string{"master.pem": "private key of the master", "master.pub": "public key of the master"}
	return func() any {
		described := object{}
		for directory, ids := range found {
			byID := map[string]string{}
			for _, id := range ids {
				byID[id] = describe(keys[directory][id])
			}
			described[directory] = byID
		}
		return described
	}
}
