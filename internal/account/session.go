package account

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/account/store"
	"github.com/saltern/saltern/internal/postgres"
)

// SessionStore keeps scs sessions in PostgreSQL. Unlike scs's own pgx store it
// honours the request's context, so a stalled database cannot pile requests up.
type SessionStore struct {
	queries *store.Queries
}

// Sessions returns the store for scs.
func (s *Service) Sessions() SessionStore {
	return SessionStore{store.New(s.db)}
}

// FindCtx returns the data of a session that has not expired.
func (s SessionStore) FindCtx(ctx context.Context, token string) ([]byte, bool, error) {
	data, err := s.queries.FindSession(ctx, token)
	if postgres.IsNoRows(err) {
		return nil, false, nil
	}
	return data, err == nil, err
}

// CommitCtx creates or updates a session.
func (s SessionStore) CommitCtx(ctx context.Context, token string, data []byte, expiry time.Time) error {
	return s.queries.SaveSession(ctx, store.SaveSessionParams{TokenHash: token, Data: data, ExpiresAt: expiry})
}

// DeleteCtx ends a session, and clears out the expired ones.
func (s SessionStore) DeleteCtx(ctx context.Context, token string) error {
	return s.queries.DeleteSession(ctx, token)
}

// Find completes scs.Store; scs calls FindCtx instead.
func (s SessionStore) Find(token string) ([]byte, bool, error) {
	return s.FindCtx(context.Background(), token)
}

// Commit completes scs.Store; scs calls CommitCtx instead.
func (s SessionStore) Commit(token string, data []byte, expiry time.Time) error {
	return s.CommitCtx(context.Background(), token, data, expiry)
}

// Delete completes scs.Store; scs calls DeleteCtx instead.
func (s SessionStore) Delete(token string) error {
	return s.DeleteCtx(context.Background(), token)
}
