package account

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/account/store"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

const (
	maxUserAgentBytes = 300
	// touchesPerIdleLimit spares the database a write for every request.
	touchesPerIdleLimit = 100
)

// Session is one browser's sign-in. Sessions are timed by the database's clock, which every replica shares.
type Session struct {
	ID                  uuid.UUID
	Address, UserAgent  string
	StartedAt, ActiveAt time.Time
	// Current marks the session of the actor who asked.
	Current bool
}

// Resume returns the user of a session. If active, a person made the request,
// and the idle limit starts again. A session that has ended is an Unauthenticated fault.
func (s *Service) Resume(ctx context.Context, id uuid.UUID, active bool) (permit.Actor, error) {
	actor, idle, err := s.loadSession(ctx, s.db, id)
	resolution := s.options.SessionIdle / touchesPerIdleLimit
	if err != nil || !active || idle < resolution {
		return actor, err
	}
	return actor, postgres.UnlessFull(store.New(s.db).TouchSession(ctx, store.TouchSessionParams{ID: id, Resolution: resolution}))
}

// loadSession returns the user of a session, and how long it has been idle.
func (s *Service) loadSession(ctx context.Context, conn postgres.Conn, id uuid.UUID) (permit.Actor, time.Duration, error) {
	row, err := store.New(conn).SessionUser(ctx, store.SessionUserParams{ID: id, Idle: s.options.SessionIdle, Lifetime: s.options.SessionLifetime})
	if err != nil && !postgres.IsNoRows(err) {
		return permit.Actor{}, 0, fmt.Errorf("load the session: %w", err)
	}
	if err != nil || row.User.Disabled || !slices.Contains(s.issuers(), row.User.Issuer) {
		return permit.Actor{}, 0, fault.New(fault.Unauthenticated, "session_ended", "Your session has ended.")
	}
	actor, err := s.actorOf(ctx, conn, row.User)
	actor.Session, actor.Via = id, ViaPassword
	if row.User.Issuer != "" {
		actor.Via = ViaSSO
	}
	actor.MustChangePassword = row.User.MustChangePassword
	actor.MustEnrol = row.FactorRequired && row.User.Issuer == "" && row.User.FactorSealed == nil
	if Unready(actor) != nil {
		actor.Permissions = nil
	}
	return actor, time.Duration(row.IdleSeconds * float64(time.Second)), err
}

// Unready returns what the user of a session must do before anything else, or nil.
func Unready(actor permit.Actor) *fault.Error {
	switch {
	case actor.MustChangePassword:
		return passwordChangeNeeded()
	case actor.MustEnrol:
		return enrolmentNeeded()
	}
	return nil
}

// issuers lists the issuers whose users can sign in. Local users have the empty one.
func (s *Service) issuers() []string {
	var issuers []string
	if !s.options.NoPasswords {
		issuers = append(issuers, "")
	}
	if s.options.Provider != nil {
		issuers = append(issuers, s.options.Provider.config.Issuer)
	}
	return issuers
}

func (s *Service) startSession(ctx context.Context, tx pgx.Tx, userID uuid.UUID, visitor Visitor) (permit.Actor, error) {
	queries := store.New(tx)
	if err := queries.PurgeSessions(ctx, store.PurgeSessionsParams{Replaced: visitor.Session, Idle: s.options.SessionIdle, Lifetime: s.options.SessionLifetime}); err != nil {
		return permit.Actor{}, fmt.Errorf("clear out ended sessions: %w", err)
	}
	if err := queries.PurgeCookies(ctx); err != nil {
		return permit.Actor{}, fmt.Errorf("clear out expired cookies: %w", err)
	}
	if err := queries.NoteSignIn(ctx, store.NoteSignInParams{ID: userID, SignedInAt: new(s.now())}); err != nil {
		return permit.Actor{}, fmt.Errorf("note the sign-in: %w", err)
	}
	id, err := queries.InsertSession(ctx, store.InsertSessionParams{UserID: userID,
		Address: postgres.Text(visitor.Address), UserAgent: postgres.Clip(visitor.UserAgent, maxUserAgentBytes)})
	if err != nil {
		return permit.Actor{}, fmt.Errorf("start a session: %w", err)
	}
	return s.refresh(ctx, tx, permit.Actor{Session: id, Address: visitor.Address})
}

// Sessions lists the live sessions of the actor or of a user they manage, newest first.
func (s *Service) Sessions(ctx context.Context, actor permit.Actor, username string) ([]Session, error) {
	user, err := s.visibleUser(ctx, s.db, actor, username)
	if err != nil {
		return nil, err
	}
	rows, err := store.New(s.db).ListSessions(ctx, store.ListSessionsParams{UserID: user.ID, Idle: s.options.SessionIdle, Lifetime: s.options.SessionLifetime})
	if err != nil {
		return nil, fmt.Errorf("list sessions: %w", err)
	}
	sessions := make([]Session, len(rows))
	for i, row := range rows {
		sessions[i] = Session{row.ID, row.Address, row.UserAgent, row.StartedAt, row.ActiveAt, row.ID == actor.Session}
	}
	return sessions, nil
}

// RevokeSession ends one session of the actor or of a user they manage.
func (s *Service) RevokeSession(ctx context.Context, actor permit.Actor, username string, id uuid.UUID) error {
	action := audit.Action{Name: "session.revoke", Args: map[string]any{"session": id}}
	return s.changeUser(ctx, actor, username, &action, func(tx pgx.Tx, _ permit.Actor, user store.User) error {
		ended, err := store.New(tx).DeleteSession(ctx, store.DeleteSessionParams{ID: id, UserID: user.ID})
		if err == nil && ended == 0 {
			return fault.New(fault.NotFound, "session_not_found", "There is no such session. It may have ended already.")
		}
		return err
	})
}

// RevokeSessions ends every session of the actor or of a user they manage, except the one the actor is using.
func (s *Service) RevokeSessions(ctx context.Context, actor permit.Actor, username string) error {
	return s.changeUser(ctx, actor, username, &audit.Action{Name: "session.revoke_all"}, func(tx pgx.Tx, actor permit.Actor, user store.User) error {
		return store.New(tx).DeleteSessions(ctx, store.DeleteSessionsParams{UserID: user.ID, Keep: actor.Session})
	})
}

// revokeCredentials ends all of a user's sessions and tokens.
func revokeCredentials(ctx context.Context, tx pgx.Tx, userID uuid.UUID) error {
	if err := store.New(tx).DeleteSessions(ctx, store.DeleteSessionsParams{UserID: userID}); err != nil {
		return fmt.Errorf("end the user's sessions: %w", err)
	}
	return store.New(tx).DeleteTokens(ctx, userID)
}
