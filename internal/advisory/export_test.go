package advisory

import "time"

// Published is FixedAt as a time.
func (r Range) Published() time.Time { return time.Unix(r.FixedAt, 0) }
