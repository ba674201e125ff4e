package ui

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Number writes n with thousands separators.
func Number(n int) string {
	text := strconv.Itoa(n)
	for at := len(text) - 3; at > 0 && text[at-1] != '-'; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

// Count writes n with a noun that takes a plain "s".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Span writes a length of time in its largest unit.
func Span(length time.Duration) string {
	switch day := 24 * time.Hour; {
	case length < time.Minute:
		return fmt.Sprintf("%d s", max(length, 0)/time.Second)
	case length < time.Hour:
		return fmt.Sprintf("%d min", length/time.Minute)
	case length < 2*day:
		return fmt.Sprintf("%d h", length/time.Hour)
	default:
		return Count(int(length/day), "day")
	}
}

// Clock writes a time in the viewer's zone.
func Clock(ctx context.Context, at time.Time) string {
	return at.In(From(ctx).Zone).Format("2 Jan 2006 15:04:05 MST")
}

func relative(ctx context.Context, at time.Time) string {
	switch since := From(ctx).Now.Sub(at); {
	case since.Abs() < time.Minute:
		return "just now"
	case since < 0:
		return "in " + Span(-since)
	default:
		return Span(since) + " ago"
	}
}

// RowID makes an element id from any text, so that a row keeps its element through live updates.
func RowID(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return "r" + hex.EncodeToString(sum[:8])
}

// Indented writes a value as JSON for people to read.
func Indented(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err.Error()
	}
	return text.String()
}

// ByTense picks the words for a past day or for the present.
func ByTense(past bool, then, now string) string {
	if past {
		return then
	}
	return now
}

// IsAre is the form of "to be" for a count.
func IsAre(count int, past bool) string {
	if count == 1 {
		return ByTense(past, "was", "is")
	}
	return ByTense(past, "were", "are")
}

// ID writes an id for a path or a field, without the separators of Number.
func ID(id int64) string { return strconv.FormatInt(id, 10) }
