package rolloutview

import (
	"fmt"
	"strings"

	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/templ/ui"
)

// downloadsInWords sums up the downloads of the minions that wait. It is empty until one is tried.
func (d RolloutDetail) downloadsInWords() string {
	var waiting, unable int
	var bytes int64
	counts := map[rollout.DownloadState]int{}
	for _, host := range d.Hosts {
		if host.Status != rollout.HostWaiting {
			continue
		}
		waiting, bytes = waiting+1, bytes+host.Download.Bytes
		if counts[host.Download.State]++; !host.CanDownload() {
			unable++
		}
	}
	if counts[""] == waiting {
		return ""
	}
	text := "Downloaded ahead on " + ui.Number(counts[rollout.Downloaded]) + " of " + ui.Count(waiting, "waiting minion")
	if bytes > 0 {
		text += " (" + inBytes(bytes) + ")"
	}
	sentences := []string{text + "."}
	if failed := counts[rollout.DownloadFailed]; failed > 0 {
		sentences = append(sentences, "It failed on "+ui.Number(failed)+", which will still be patched.")
	}
	if unable > 0 {
		sentences = append(sentences, ui.Number(unable)+" cannot without the present formula.")
	}
	return strings.Join(sentences, " ")
}

// downloadLook is false where a download no longer matters.
func downloadLook(host rollout.Host) (ui.Look, bool) {
	switch download := host.Download; {
	case download.State == rollout.DownloadLeft:
		return ui.NewLook("Downloads not deleted", ui.IconDownload, ui.Quiet), true
	case host.Status != rollout.HostWaiting:
	case download.State == rollout.Downloading:
		return ui.NewLook("Downloading", ui.IconBusy, ui.Info), true
	case download.State == rollout.DownloadFailed:
		return ui.NewLook("Download failed", ui.IconAlert, ui.Warn), true
	case len(download.Missing) > 0:
		return ui.NewLook("Downloaded in part", ui.IconAlert, ui.Warn), true
	case download.State == rollout.Downloaded:
		return ui.NewLook("Downloaded, "+inBytes(download.Bytes), ui.IconDownload, ui.Quiet), true
	}
	return ui.Look{}, false
}

func inBytes(count int64) string {
	switch size := float64(count); {
	case size >= 1e9:
		return fmt.Sprintf("%.1f GB", size/1e9)
	case size >= 1e6:
		return fmt.Sprintf("%.1f MB", size/1e6)
	default:
		return fmt.Sprintf("%.0f kB", size/1e3)
	}
}
