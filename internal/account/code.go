package account

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"
	"github.com/pquerna/otp/hotp"
)

const (
	// These are what every authenticator app can do.
	codeDigits = 6
	codePeriod = 30

	recoveryCodeCount = 10
	// recoveryCodeLength gives 80 bits, too many to find from a hash.
	recoveryCodeLength = 16
)

// tidyCode drops the spaces and dashes with which codes are shown.
func tidyCode(typed string) string {
	return strings.ToUpper(strings.Join(strings.FieldsFunc(typed, func(r rune) bool { return unicode.IsSpace(r) || r == '-' }), ""))
}

// stepOf returns the period that a code belongs to, if that is the present one or next to it, and otherwise 0.
func stepOf(code, secret string, now time.Time) int64 {
	present := now.Unix() / codePeriod
	for step := present + 1; step >= present-1; step-- {
		if hotp.Validate(code, uint64(step), secret) {
			return step
		}
	}
	return 0
}

func newRecoveryCodes(user uuid.UUID) (codes []string, hashes [][]byte) {
	for range recoveryCodeCount {
		code := rand.Text()[:recoveryCodeLength]
		codes = append(codes, string(bytes.Join(slices.Collect(slices.Chunk([]byte(code), 4)), []byte("-"))))
		hashes = append(hashes, hashRecoveryCode(user, code))
	}
	return codes, hashes
}

// hashRecoveryCode reads the digits that no code has as the letters that they look like.
func hashRecoveryCode(user uuid.UUID, code string) []byte {
	sum := sha256.Sum256([]byte(user.String() + strings.NewReplacer("0", "O", "1", "I", "8", "B").Replace(code)))
	return sum[:]
}
