package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/seal"
)

// givenKey returns the secret key that the settings give. It is missing if they give none.
func (f databaseFlags) givenKey() (seal.Key, error) {
	text, err := secretFrom(secretKeyVariable, "--secret-key-file", f.SecretKeyFile)
	if err != nil || text == "" {
		return seal.Key{}, err
	}
	key, err := seal.Parse(text)
	if err != nil {
		return key, fmt.Errorf("%s or --secret-key-file: %w", secretKeyVariable, err)
	}
	return key, nil
}

// existingKey returns the key that the console would use, or a missing one. It makes none:
// a maintenance command may run elsewhere, or without the console's environment.
func (f databaseFlags) existingKey() (seal.Key, error) {
	key, err := f.givenKey()
	if err != nil || !key.Missing() {
		return key, err
	}
	if dir, err := f.dataDir("saltern"); err == nil {
		key, _ = seal.Read(dir) // whoever needs it reports that it is missing
	}
	return key, nil
}

// ownKey returns the key in the data folder, which it makes if there is none. A console runs without one if it must.
func (f databaseFlags) ownKey(logger *slog.Logger) (key seal.Key) {
	dir, err := f.dataDir("saltern")
	if err == nil {
		key, err = seal.Read(dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		if key, err = seal.Make(dir); err == nil {
			logger.Info("made a secret key; keep a copy apart from the backups, and give it to any replica as "+secretKeyVariable, "file", filepath.Join(dir, seal.FileName))
		}
	}
	if err != nil {
		logger.Error("there is no secret key", "error", err)
	}
	return key
}

// secureRestored encrypts what a restored database holds in clear, and returns what to tell the user about its secrets.
func secureRestored(ctx context.Context, db *postgres.DB, key seal.Key) (string, error) {
	trouble, err := app.SecureSecrets(ctx, db, key)
	switch {
	case trouble.Lost() != "":
		return trouble.Lost() + "\n", err
	case key.Missing():
		return "There is no secret key here yet. The console makes one when it starts, and encrypts any secret that the backup holds in clear.\n", err
	}
	return "", err
}
