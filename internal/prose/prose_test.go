package prose_test

import (
	"testing"

	"github.com/saltern/saltern/internal/prose"
)

func TestCount(t *testing.T) {
	for n, want := range []string{"0 rows", "1 row", "2 rows"} {
		if got := prose.Count(n, "row"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestIsOneLine(t *testing.T) {
	for text, want := range map[string]bool{"": true, "a b": true, "äöü": true, "four": false, "a\nb": false, "\x00": false, "\xff": false} {
		if got := prose.IsOneLine(text, 3); got != want {
			t.Errorf("IsOneLine(%q, 3) = %t", text, got)
		}
	}
}

func TestOneLine(t *testing.T) {
	if got := prose.OneLine(" one\r\n\ttwo\x1bthree\u2028"); got != "one two three" {
		t.Errorf("got %q", got)
	}
}

func TestZoneName(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]string{" america/new york ": "America/New_York", "utc": "UTC", "etc/gmt+2": "Etc/GMT+2", "America/Port-au-Prince": "America/Port-au-Prince"} {
		if got := prose.ZoneName(typed); got != want {
			t.Errorf("%q is read as %q, want %q", typed, got, want)
		}
	}
}
