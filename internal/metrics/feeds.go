package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/saltern/saltern/internal/advisory"
)

// readFeeds reports no feed while they are off, nor one that was never asked for, so that neither alerts.
func (s *Service) readFeeds(ctx context.Context, read *Snapshot) error {
	status, err := s.advisories.Measure(ctx)
	if err != nil {
		return err
	}
	one := map[bool]float64{true: 1}
	read.gauge("feeds_on", "1 while vendors' advisories count.", one[status.Use == advisory.On], nil)
	for _, feed := range status.Feeds {
		if status.Use == advisory.Off || feed.AttemptedAt == nil {
			continue
		}
		labels, current := prometheus.Labels{"feed": string(feed.Feed)}, int64(0)
		if feed.CheckedAt != nil {
			current = feed.CheckedAt.Unix()
		}
		read.gauge("feed_current_timestamp_seconds", "When a feed's data is known to have been current; 0 if it has none.", float64(current), labels)
		read.gauge("feed_failing", "1 if the last attempt to fetch a feed failed.", one[feed.Error != ""], labels)
		read.gauge("feed_unreadable_records", "A feed's records that could not be read.", float64(len(feed.Unreadable)), labels)
	}
	return nil
}
