// Package advisoryview draws Settings → Feeds.
package advisoryview

import (
	"fmt"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/templ/ui"
)

// Path is that of Settings → Feeds.
const Path = "/settings/feeds"

// unreadableShown is how many of a feed's unreadable records are named.
const unreadableShown = 5

// Feeds is what the page shows.
type Feeds struct {
	advisory.Status
	// Effect is set on trial, once there is something to judge by.
	Effect *compliance.FeedEffect
}

func useLook(use advisory.Use) ui.Look {
	switch use {
	case advisory.On:
		return ui.NewLook("On", ui.IconCheck, ui.Good)
	case advisory.Trial:
		return ui.NewLook("On trial", ui.IconPlan, ui.Warn)
	}
	return ui.NewLook("Off", ui.IconSkipped, ui.Quiet)
}

func (f Feeds) meaning() string {
	switch {
	case f.Use == advisory.Off:
		return "Vendors' advisories tell which CVEs each host is exposed to, even where its own repositories say nothing. You see what they change before they count."
	case f.Use == advisory.On:
		return "Advisories count towards each host's verdict and deadlines. The feeds are checked every hour."
	case f.Busy():
		return "The feeds are being fetched, and count for nothing yet. What they would change shows here when that is done. You can leave this page."
	case f.Effect == nil && len(f.Feeds) == 1:
		return "The feeds count for nothing yet. What they would change shows here once a minion that they cover has been scanned."
	case f.Effect == nil:
		return "The feeds count for nothing yet. What they would change shows here once a vendor's feed has been imported."
	}
	return "The feeds count for nothing yet. This is what turning them on would do to today's figures. Past days keep their verdicts."
}

// lacksSource reports whether a feed has no flag, and waits for its public address to be allowed.
func (f Feeds) lacksSource() bool { return f.Use != advisory.Off && len(f.Public) > 0 }

func feedName(f advisory.FeedStatus) string {
	if f.IsCatalogue() {
		return "Known exploited CVEs"
	}
	return string(f.Feed)
}

func feedLook(f advisory.FeedStatus, use advisory.Use) ui.Look {
	switch {
	case use == advisory.Off:
		return useLook(use)
	case f.Progress != nil:
		return ui.NewLook("Fetching", ui.IconBusy, ui.Info)
	case f.Error != "":
		return ui.NewLook("Failing", ui.IconFailed, ui.Bad)
	case f.Old:
		return ui.NewLook("Old", ui.IconAlert, ui.Warn)
	case f.Source == "":
		return ui.NewLook("Not fetched", ui.IconSkipped, ui.Quiet)
	case f.CheckedAt == nil:
		return ui.NewLook("Waiting", ui.IconClock, ui.Quiet)
	}
	return ui.NewLook("Current", ui.IconCheck, ui.Good)
}

func progressText(p advisory.Progress) string {
	const megabyte = 1e6
	switch p.Phase {
	case advisory.Downloading:
		if p.Total == 0 {
			return fmt.Sprintf("Downloading: %.1f MB", float64(p.Done)/megabyte)
		}
		return fmt.Sprintf("Downloading: %.1f of %.1f MB", float64(p.Done)/megabyte, float64(p.Total)/megabyte)
	case advisory.Reading:
		return "Reading: " + ui.Number(int(p.Done)) + " of " + ui.Count(int(p.Total), "record")
	case advisory.Storing:
		return "Storing: " + ui.Number(int(p.Done)) + " of " + ui.Count(int(p.Total), "package")
	case advisory.Asking:
		return "Asking for changes"
	}
	return "Waiting for its turn"
}

// troubles says why a feed is not, or will not stay, current.
func troubles(f advisory.FeedStatus, use advisory.Use) (notes []string) {
	flag, consequence := "--osv-url", "What its hosts are exposed to is not known."
	if f.IsCatalogue() {
		flag, consequence = "--kev-url", "CVEs that were exploited since are missing."
	}
	switch {
	case use == advisory.Off:
		return nil
	case f.Source == "" && f.CheckedAt != nil:
		notes = append(notes, "It is no longer fetched: "+flag+" is not set, and its public address has not been allowed.")
	case f.Frozen:
		notes = append(notes, "Its source has not changed for a long time. Refresh the copy there.")
	}
	if f.Old {
		notes = append(notes, "Its data is over "+ui.Span(advisory.OldAfter)+" old. "+consequence)
	}
	if f.Warning != "" {
		notes = append(notes, f.Warning)
	}
	return notes
}

func releaseText(r advisory.ReleaseStatus) string {
	switch {
	case !r.Imported:
		return "Not imported yet"
	case r.Newest == nil:
		return "Not covered: the feed has nothing for this release."
	}
	return ui.Count(r.Records, "record") + ", the latest from " + r.Newest.UTC().Format("2 Jan 2006")
}

func change(before, after int) string {
	if after > before {
		return "+" + ui.Number(after-before)
	}
	return "−" + ui.Number(before-after)
}

func effectText(e compliance.FeedEffect) string {
	text := "No host would change its state."
	if e.Changed > 0 {
		text = ui.Count(e.Changed, "host") + " would change state."
	}
	if e.NotOffered > 0 {
		text += " " + ui.Count(e.NotOffered, "host") + " " + ui.IsAre(e.NotOffered, false) + " not offered a fix that has been published."
	}
	if e.NotKnown > 0 {
		text += " For " + ui.Count(e.NotKnown, "host") + ", the feeds cannot tell everything."
	}
	return text
}
