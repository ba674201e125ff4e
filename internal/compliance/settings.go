package compliance

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/revision"
)

// The bounds of Settings.RetentionDays.
const (
	MinRetentionDays = 30
	MaxRetentionDays = 3660
)

// Settings say how the record is kept and read.
type Settings struct {
	RetentionDays int    `json:"retention_days" doc:"How long history is kept. Older history is deleted within the hour."`
	TimeZone      string `json:"time_zone" doc:"The zone whose midnight ends a day, such as Europe/Berlin. Days that are over keep the zone that they had."`
}

func storedSettings() postgres.Setting[Settings] {
	return postgres.Setting[Settings]{Name: "compliance.settings", Default: Settings{RetentionDays: 400, TimeZone: "UTC"}}
}

// recordStart is the earliest moment that the record is whole from. It is zero until a minion has been judged.
func recordStart() postgres.Setting[time.Time] {
	return postgres.Setting[time.Time]{Name: "compliance.record_start"}
}

// Settings returns the settings. It needs view:compliance or edit:settings.
func (s *Service) Settings(ctx context.Context, actor permit.Actor) (Settings, error) {
	if err := mayReadRules(actor); err != nil {
		return Settings{}, err
	}
	return storedSettings().Get(ctx, s.DB)
}

// SaveSettings replaces the settings. It needs edit:settings.
func (s *Service) SaveSettings(ctx context.Context, actor permit.Actor, settings Settings) error {
	settings.TimeZone = postgres.Clip(prose.ZoneName(settings.TimeZone), MaxNameLength)
	action := audit.Action{Name: "compliance.configure", Resource: "settings:compliance",
		Args: map[string]any{"retention_days": settings.RetentionDays, "time_zone": settings.TimeZone}}
	return s.Audit.Change(ctx, actor, permit.EditSettings, &action, Topic, func(tx pgx.Tx) error {
		if settings.RetentionDays < MinRetentionDays || settings.RetentionDays > MaxRetentionDays {
			return fault.New(fault.Invalid, "bad_retention", "History is kept for %d to %d days.", MinRetentionDays, MaxRetentionDays)
		}
		if _, err := time.LoadLocation(settings.TimeZone); err != nil || settings.TimeZone == "" || settings.TimeZone == "Local" {
			return fault.New(fault.Invalid, "bad_zone", "%q is not a time zone. Give a name such as Europe/Berlin or UTC.", settings.TimeZone)
		}
		if err := s.noteZone(ctx, tx, settings.TimeZone); err != nil {
			return err
		}
		return storedSettings().Edit(ctx, tx, settings, Settings.Fields)
	})
}

// Fields are what an edit can change.
func (s Settings) Fields() revision.Fields {
	return revision.Fields{"Days of history": s.RetentionDays, "Time zone": s.TimeZone}
}

// RetentionDays returns how long the record is kept.
func RetentionDays(ctx context.Context, conn postgres.Conn) (int, error) {
	settings, err := storedSettings().Get(ctx, conn)
	return settings.RetentionDays, err
}
