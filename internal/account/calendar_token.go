package account

import (
	"context"
	"fmt"

	"github.com/saltern/saltern/internal/account/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
)

// CalendarTokenPrefix starts every calendar token. One travels in an address, as calendar programs
// can send it no other way, and so it opens less than an API token. It is listed and revoked like one.
const CalendarTokenPrefix = "saltern_cal_"

// CreateCalendarToken is CreateToken for a token that only AuthenticateCalendar accepts.
func (s *Service) CreateCalendarToken(ctx context.Context, actor permit.Actor, name string, days int) (Token, string, error) {
	if err := actor.Require(permit.ViewRollout); err != nil {
		return Token{}, "", s.audit.Refuse(ctx, actor, tokenCreation(actor, name, days, true), err)
	}
	return s.createToken(ctx, actor, TokenRequest{Name: name, Days: days}, true)
}

// AuthenticateCalendar is Authenticate for a calendar token. The caller must show the actor nothing but the calendar.
func (s *Service) AuthenticateCalendar(ctx context.Context, secret string) (permit.Actor, error) {
	actor, err := s.authenticate(ctx, secret, true)
	if err != nil {
		return permit.Actor{}, err
	}
	if unready := Unready(actor); unready != nil {
		return permit.Actor{}, unready
	}
	return actor, nil
}

// CalendarTokens lists the actor's own, newest first.
func (s *Service) CalendarTokens(ctx context.Context, actor permit.Actor) ([]Token, error) {
	rows, err := store.New(s.db).ListTokens(ctx, actor.UserID)
	if err != nil {
		return nil, fmt.Errorf("list tokens: %w", err)
	}
	return slicex.Filter(slicex.Map(rows, tokenOf), func(token Token) bool { return token.Calendar }), nil
}
