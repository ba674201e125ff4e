package keys

import (
	"context"
	"fmt"

	"github.com/saltern/saltern/internal/postgres"
)

// ForgetProposalsAfterRestore drops the batches that were unconfirmed in a backup, as they may have been confirmed since.
func ForgetProposalsAfterRestore(ctx context.Context, conn postgres.Conn) error {
	if _, err := conn.Exec(ctx, "DELETE FROM key_batches WHERE NOT confirmed"); err != nil {
		return fmt.Errorf("drop the unconfirmed selections of keys: %w", err)
	}
	return nil
}
