package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/permit"
)

const awaitingCodeKey = "halfway"

// awaitCode lets this browser alone go on with a sign-in, if refusal says that it needs a code. It returns refusal.
func (m *Manager) awaitCode(ctx context.Context, refusal error) error {
	awaiting, needsCode := errors.AsType[account.AwaitingCode](refusal)
	if !needsCode {
		m.cookies.Remove(ctx, awaitingCodeKey)
		return refusal
	}
	encoded, err := json.Marshal(awaiting)
	if err := errors.Join(err, m.cookies.RenewToken(ctx)); err != nil {
		return fmt.Errorf("renew the cookie: %w", err)
	}
	m.cookies.Put(ctx, awaitingCodeKey, encoded)
	return refusal
}

// AwaitsCode reports whether the browser has given a password, and owes a code.
func (m *Manager) AwaitsCode(ctx context.Context) bool {
	return m.cookies.Exists(ctx, awaitingCodeKey)
}

// SignInWithCode finishes a sign-in that awaits a code, and starts a session under a new cookie.
func (m *Manager) SignInWithCode(ctx context.Context, code string) (permit.Actor, error) {
	var awaiting account.AwaitingCode
	_ = json.Unmarshal(m.cookies.GetBytes(ctx, awaitingCodeKey), &awaiting) // the zero one has expired
	actor, err := m.accounts.SignInWithCode(ctx, awaiting, code, callerOf(ctx).visitor())
	if err != nil {
		return permit.Actor{}, err
	}
	return actor, m.adopt(ctx, actor)
}

// EnableFactor turns the user's second factor on and renews their cookie, so that a copy of it stops working.
func (m *Manager) EnableFactor(ctx context.Context, password, code string) (recoveryCodes []string, err error) {
	if recoveryCodes, err = m.accounts.EnableFactor(ctx, Actor(ctx), password, code); err != nil {
		return nil, err
	}
	return recoveryCodes, m.adopt(ctx, Actor(ctx))
}
