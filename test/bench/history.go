package main

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"time"

	"github.com/saltern/saltern/internal/demo"
	"github.com/saltern/saltern/internal/postgres"
)

// fixesPerMonth is how many updates of each minion the invented past has in each monthly cycle.
const fixesPerMonth = 3

// addHistory gives a filled database a past, unless it has one. Its console must be stopped.
func addHistory(ctx context.Context, dir string, days int) error {
	server, err := postgres.StartEmbedded(ctx, postgres.EmbeddedOptions{DataDir: dir, Logger: slog.Default()})
	if err != nil {
		return err
	}
	defer server.Stop()
	db, err := postgres.Open(ctx, server.URL())
	if err != nil {
		return err
	}
	defer db.Close()
	if err := db.Migrate(ctx); err != nil {
		return err
	}
	log.Printf("inventing %d days of history, if there is none", days)
	err = demo.WriteHistory(ctx, db, demo.History{Now: time.Now(), Days: days, FixesPerMonth: fixesPerMonth, Seed: estateSeed})
	if errors.Is(err, demo.ErrHasHistory) {
		return nil
	}
	if err == nil {
		_, err = db.Exec(ctx, "ANALYZE")
	}
	return err
}
