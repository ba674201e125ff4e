package account

import (
	"context"
	"crypto/rand"
	"fmt"
	"unicode/utf8"

	"github.com/alexedwards/argon2id"
	"golang.org/x/sync/semaphore"

	"github.com/saltern/saltern/internal/fault"
)

const (
	minPasswordLength = 8
	maxPasswordLength = 1024
	// concurrentHashes bounds the memory that a flood of sign-ins can take.
	concurrentHashes = 2
	// defaultHashKiB, with two iterations, is OWASP's recommended cost. The library's default varies with the CPU count.
	defaultHashKiB = 19 * 1024
)

// hasher makes and checks argon2id hashes, a few at a time.
type hasher struct {
	slots *semaphore.Weighted
	kiB   uint32
	after func()
}

func (h hasher) release() {
	if h.after != nil {
		h.after()
	}
	h.slots.Release(1)
}

func (h hasher) hash(ctx context.Context, password string) (string, error) {
	if err := h.slots.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer h.release()
	return argon2id.CreateHash(password, &argon2id.Params{
		Memory: h.kiB, Iterations: 2, Parallelism: 1, SaltLength: 16, KeyLength: 32})
}

// matches takes as long for a missing hash as for a wrong password, so that
// timing does not tell which usernames exist.
func (h hasher) matches(ctx context.Context, password string, hash *string) (bool, error) {
	if hash == nil {
		_, err := h.hash(ctx, password)
		return false, err
	}
	if err := h.slots.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer h.release()
	match, err := argon2id.ComparePasswordAndHash(password, *hash)
	if err != nil {
		return false, fmt.Errorf("check a password: %w", err)
	}
	return match, nil
}

// GeneratePassword returns a random password of 130 bits.
func GeneratePassword() string {
	return rand.Text()
}

func checkPassword(password string) error {
	if length := utf8.RuneCountInString(password); length < minPasswordLength || length > maxPasswordLength {
		return fault.New(fault.Invalid, "bad_password", "A password has %d to %d characters.", minPasswordLength, maxPasswordLength)
	}
	return nil
}

// newHash checks and hashes a password that is about to be set.
func (s *Service) newHash(ctx context.Context, password string) (*string, error) {
	if err := checkPassword(password); err != nil {
		return nil, err
	}
	hash, err := s.hasher.hash(ctx, password)
	return &hash, err
}

func passwordChangeNeeded() *fault.Error {
	return fault.New(fault.Forbidden, "password_change_required", "Your password is temporary. Change it first.")
}
