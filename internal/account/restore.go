package account

import (
	"context"
	"fmt"

	"github.com/saltern/saltern/internal/postgres"
)

// RevokeAfterRestore ends every session and, unless keepTokens is set, every API
// token: a backup brings back those that were revoked since. It counts both.
func RevokeAfterRestore(ctx context.Context, conn postgres.Conn, keepTokens bool) (sessions, tokens int64, err error) {
	err = conn.QueryRow(ctx, `
		WITH c AS (DELETE FROM cookies), s AS (DELETE FROM sessions RETURNING id), t AS (DELETE FROM api_tokens WHERE NOT $1 RETURNING id)
		SELECT (SELECT count(*) FROM s), (SELECT count(*) FROM t)`, keepTokens).Scan(&sessions, &tokens)
	if err != nil {
		return 0, 0, fmt.Errorf("end the sessions and tokens: %w", err)
	}
	return sessions, tokens, nil
}
