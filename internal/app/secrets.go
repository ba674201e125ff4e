package app

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/changecheck"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/seal"
	"github.com/saltern/saltern/internal/slicex"
)

// SecretTrouble is what is amiss with the stored secrets. The zero value is nothing.
type SecretTrouble struct {
	// Key says why no secret can be stored.
	Key string
	// Destinations, and the second factors of Users, were stored under another key.
	Destinations, Users []string
	// ChangeCheck means that the secret of the check of change references was, too.
	ChangeCheck bool
}

// Lost says what must be entered again, or is empty.
func (t SecretTrouble) Lost() string {
	var remedies []string
	if len(t.Destinations) > 0 {
		remedies = append(remedies, "enter the secrets of these destinations again: "+strings.Join(t.Destinations, ", "))
	}
	if t.ChangeCheck {
		remedies = append(remedies, "enter the secret of the check of change references again")
	}
	if len(t.Users) > 0 {
		remedies = append(remedies, "have these users sign in with a recovery code and set up their second factor again: "+strings.Join(t.Users, ", "))
	}
	if remedies == nil {
		return ""
	}
	return "Some secrets were stored under another secret key. Put that key back, as SALTERN_SECRET_KEY or as " + seal.FileName +
		" in the data folder. Otherwise, " + strings.Join(remedies, "; and ") + "."
}

// SecureSecrets encrypts the secrets that are still in clear, if key allows, and returns what is amiss. It removes nothing that it cannot read.
func SecureSecrets(ctx context.Context, db *postgres.DB, key seal.Key) (SecretTrouble, error) {
	err := db.Tx(ctx, func(tx pgx.Tx) error {
		names, err := notify.SealClear(ctx, tx, key)
		if err != nil || len(names) == 0 {
			return err
		}
		action := audit.Action{Name: "database.encrypt_secrets", Resource: "database:saltern", Args: map[string]any{"destinations": names}}
		return audit.NewLog(db, time.Now, nil).Record(ctx, tx, permit.System(), action, audit.Success(""))
	})
	// A key that cannot be used is part of the trouble.
	if err != nil && !fault.Is(err, fault.Conflict) {
		return SecretTrouble{}, err
	}
	return secretTrouble(ctx, db, key)
}

func secretTrouble(ctx context.Context, db *postgres.DB, key seal.Key) (trouble SecretTrouble, err error) {
	if err := key.Check(ctx, db); fault.Is(err, fault.Conflict) {
		trouble.Key = err.Error()
	} else if err != nil {
		return trouble, err
	}
	var usersErr, checkErr error
	trouble.Destinations, err = notify.Unreadable(ctx, db, key)
	trouble.Users, usersErr = account.UnreadableFactors(ctx, db, key)
	trouble.ChangeCheck, checkErr = changecheck.Unreadable(ctx, db, key)
	return trouble, errors.Join(err, usersErr, checkErr)
}

func (c *Console) secureSecrets(ctx context.Context) error {
	trouble, err := SecureSecrets(ctx, c.DB, c.SecretKey)
	for _, problem := range []string{trouble.Key, trouble.Lost()} {
		if problem != "" {
			c.Logger.Warn(problem)
		}
	}
	return err
}

// SecretTrouble returns as much of what is amiss as the actor could put right.
func (c *Console) SecretTrouble(ctx context.Context, actor permit.Actor) (SecretTrouble, error) {
	if !actor.CanSome(permit.EditSettings) && !actor.CanSome(permit.ManageUser) {
		return SecretTrouble{}, nil
	}
	trouble, err := secretTrouble(ctx, c.DB, c.SecretKey)
	trouble.Users = slicex.Filter(trouble.Users, func(name string) bool { return actor.Can(permit.ManageUser, name) })
	if !actor.CanSome(permit.EditSettings) {
		trouble.Destinations, trouble.ChangeCheck = nil, false
	}
	return trouble, err
}
