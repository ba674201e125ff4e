// Package seal encrypts the secrets that the database holds, under one key that it does not.
package seal

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
)

const (
	minKeyLength = 32
	aesKeyBytes  = 32
	markBytes    = 4
)

// ErrUnreadable means that a value was sealed under another key or for another place, or is damaged.
var ErrUnreadable = errors.New("the secret cannot be read with this key")

// Key seals and opens secrets. The zero Key is a missing one, which does neither.
type Key struct {
	aead cipher.AEAD
	mark int32
}

// Parse makes a key from random text.
func Parse(text string) (Key, error) {
	if text = strings.TrimSpace(text); len(text) < minKeyLength {
		return Key{}, fmt.Errorf("a secret key has at least %d random characters: make one with `openssl rand -hex 32`", minKeyLength)
	}
	derived, err := hkdf.Key(sha256.New, []byte(text), nil, "saltern stored secrets", aesKeyBytes+markBytes)
	if err != nil {
		return Key{}, err
	}
	block, err := aes.NewCipher(derived[:aesKeyBytes])
	if err != nil {
		return Key{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return Key{aead, int32(binary.BigEndian.Uint32(derived[aesKeyBytes:]))}, err
}

// Missing reports whether there is no key.
func (k Key) Missing() bool { return k.aead == nil }

// Mark tells keys apart without giving them away.
func (k Key) Mark() int32 { return k.mark }

// Check is a Conflict fault unless every running console could open what this one seals.
func (k Key) Check(ctx context.Context, conn postgres.Conn) error {
	if k.Missing() {
		return fault.New(fault.Conflict, "no_secret_key", "This console has no secret key, so it cannot store a secret. "+
			"Set SALTERN_SECRET_KEY, or let it write to its data folder, and restart it.")
	}
	running, err := postgres.RunningMarks(ctx, conn)
	if err == nil && slices.ContainsFunc(running, func(mark int32) bool { return mark != k.mark }) {
		return fault.New(fault.Conflict, "secret_keys_differ", "The replicas do not share one secret key, so no secret can be stored. "+
			"Give each the same SALTERN_SECRET_KEY, and restart them.")
	}
	return err
}

// Seal encrypts a value that is about to be stored, if Check allows. It opens only for
// the same place, so that it cannot be moved to another row.
func (k Key) Seal(ctx context.Context, conn postgres.Conn, place string, value []byte) ([]byte, error) {
	if err := k.Check(ctx, conn); err != nil {
		return nil, err
	}
	return k.aead.Seal(nil, nil, value, []byte(place)), nil
}

// Open returns what was sealed, or ErrUnreadable.
func (k Key) Open(place string, sealed []byte) ([]byte, error) {
	if k.Missing() {
		return nil, ErrUnreadable
	}
	value, err := k.aead.Open(nil, nil, sealed, []byte(place))
	if err != nil {
		return nil, ErrUnreadable
	}
	return value, nil
}
