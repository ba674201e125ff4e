package account

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/account/store"
	"github.com/saltern/saltern/internal/postgres"
)

// CookieStore keeps what cookies stand for in PostgreSQL. Unlike scs's own pgx store it
// honours the request's context, so a stalled database cannot pile requests up.
type CookieStore struct {
	queries *store.Queries
}

// Cookies returns the store for scs.
func (s *Service) Cookies() CookieStore {
	return CookieStore{store.New(s.db)}
}

// FindCtx returns the data of a cookie that has not expired.
func (s CookieStore) FindCtx(ctx context.Context, token string) ([]byte, bool, error) {
	data, err := s.queries.FindCookie(ctx, token)
	if postgres.IsNoRows(err) {
		return nil, false, nil
	}
	return data, err == nil, err
}

// CommitCtx creates or updates the data of a cookie.
func (s CookieStore) CommitCtx(ctx context.Context, token string, data []byte, expiry time.Time) error {
	return s.queries.SaveCookie(ctx, store.SaveCookieParams{TokenHash: token, Data: data, ExpiresAt: expiry})
}

// DeleteCtx forgets a cookie.
func (s CookieStore) DeleteCtx(ctx context.Context, token string) error {
	return s.queries.DeleteCookie(ctx, token)
}

// Find completes scs.Store; scs calls FindCtx instead.
func (s CookieStore) Find(token string) ([]byte, bool, error) {
	return s.FindCtx(context.Background(), token)
}

// Commit completes scs.Store; scs calls CommitCtx instead.
func (s CookieStore) Commit(token string, data []byte, expiry time.Time) error {
	return s.CommitCtx(context.Background(), token, data, expiry)
}

// Delete completes scs.Store; scs calls DeleteCtx instead.
func (s CookieStore) Delete(token string) error {
	return s.DeleteCtx(context.Background(), token)
}
