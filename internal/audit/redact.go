package audit

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/saltern/saltern/internal/postgres"
)

// encodeArgs returns args as JSON with the values of secret keys replaced.
func encodeArgs(args map[string]any) ([]byte, error) {
	if len(args) == 0 {
		return nil, nil
	}
	// The round trip turns structs and typed maps into values that redact can walk.
	encoded, err := json.Marshal(args)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	var plain any
	if err := decoder.Decode(&plain); err != nil {
		return nil, err
	}
	redact(plain)
	return json.Marshal(postgres.Value(plain))
}

func redact(value any) {
	switch typed := value.(type) {
	case []any:
		for _, item := range typed {
			redact(item)
		}
	case map[string]any:
		for key, item := range typed {
			if isSecret(key) {
				typed[key] = "[REDACTED]"
			} else {
				redact(item)
			}
		}
	}
}

func isSecret(key string) bool {
	switch strings.ToLower(key) {
	case "password", "passwd", "pw", "secret", "token", "api_key", "apikey", "authorization", "new_password", "current_password":
		return true
	}
	return false
}
