package maintenance

import (
	"time"

	"github.com/saltern/saltern/internal/fault"
)

// ReadTime reads a time as a freeze's is read: in RFC 3339, or as 2027-12-20T18:00 on the clocks of a zone.
func ReadTime(text, zone string) (time.Time, error) {
	at, err := FreezeDraft{Zone: zone}.readTime(text)
	if err != nil {
		return at, fault.New(fault.Invalid, "bad_time", "%s", fault.From(err).Message)
	}
	return at, nil
}

// WriteTime reverses ReadTime.
func WriteTime(at time.Time, zone *time.Location) string { return at.In(zone).Format(localTime) }
