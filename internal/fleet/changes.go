package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/fleet/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// eventsSilence is how long a stream may bring nothing and still count as whole. The pollers' own calls show on it every minute.
const eventsSilence = 150 * time.Second

// NoteEventsHeard records that a master's stream is still bringing events.
func (s *Service) NoteEventsHeard(ctx context.Context, master string) error {
	return store.New(s.db).NoteEventsHeard(ctx, master)
}

// EventsSuffice reports whether a poller's next run may read only what events told of. That takes a
// run within fullEvery that read everything, and since then no gap in the events, failure or WantFullPoll.
func (s *Service) EventsSuffice(ctx context.Context, name PollerName, master string, fullEvery time.Duration) (bool, error) {
	suffice, err := store.New(s.db).EventsSuffice(ctx, store.EventsSufficeParams{Master: master, Name: string(name), Now: s.now(), FullEvery: fullEvery, Silence: eventsSilence})
	if err != nil {
		return false, fmt.Errorf("check the event stream: %w", err)
	}
	return suffice, nil
}

// WantFullPoll makes a poller's next run read everything. It does not bring that run forward.
func (s *Service) WantFullPoll(ctx context.Context, conn postgres.Conn, name PollerName, master string) error {
	if err := store.New(conn).WantFullPoll(ctx, store.WantFullPollParams{Master: master, Name: string(name), Now: s.now()}); err != nil {
		return fmt.Errorf("ask for a full %s poll: %w", name, err)
	}
	return nil
}

// SyncKeyNames is SyncKeys, but stops at the ids, a seventh of the bytes, if each is still in its bucket.
func (s *Service) SyncKeyNames(ctx context.Context, master string) error {
	keys, err := s.masters[master].Read().ListKeyNames(ctx)
	if err != nil {
		return SaltFault(err)
	}
	same, err := store.New(s.db).SameKeyNames(ctx, store.SameKeyNamesParams{Master: master,
		Names: slicex.Map(keys, func(key salt.Key) string { return string(key.Bucket) + " " + postgres.Text(key.ID) })})
	if err != nil || same {
		return err
	}
	_, err = s.SyncKeys(ctx, master)
	return err
}

// NoticeGrains records that some minions' grains may have changed in the master's cache.
func (s *Service) NoticeGrains(ctx context.Context, master string, ids []string) error {
	return store.New(s.db).NoticeGrains(ctx, store.NoticeGrainsParams{Master: master, Ids: ids})
}

// WithGrainNotices tells read which minions were noticed, by Ref. If it succeeds they are forgotten, unless noticed again meanwhile.
func (s *Service) WithGrainNotices(ctx context.Context, master string, read func(noticed func(ref int64) bool) error) error {
	notices, err := store.New(s.db).GrainNotices(ctx, master)
	if err != nil {
		return fmt.Errorf("list the grains that may have changed: %w", err)
	}
	var done store.ForgetGrainNoticesParams
	for _, notice := range notices {
		done.Refs, done.Times = append(done.Refs, notice.MinionRef), append(done.Times, notice.NoticedAt)
	}
	if err := read(func(ref int64) bool { _, found := slices.BinarySearch(done.Refs, ref); return found }); err != nil {
		return err
	}
	return store.New(s.db).ForgetGrainNotices(ctx, done)
}
