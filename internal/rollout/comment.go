package rollout

import (
	"strings"

	"github.com/saltern/saltern/internal/postgres"
)

// These begin lines of the formula's comment, which a run record has as its message.
const (
	refreshFailedLead   = "Could not refresh the package lists"
	keptConfigsLead     = "Local configuration files were kept"
	replacedConfigsLead = "rpm set these local configuration files aside"

	maxNoteBytes = 2000
)

// refresh tells how the refresh went with which the formula begins a dry run or an
// apply. It is not known of a site's own state, or of a run that failed otherwise.
func (e evidence) refresh(host Host) (problem string, known bool) {
	var comment string
	var gotPast bool
	switch record, recorded := e.runRecord(host.JID); {
	case !host.Stage.isDryRun() && host.Stage != StageApply:
	case e.answer != nil && e.answer.Pinned && e.answer.Refused != refusedRepeat:
		comment, gotPast = e.answer.Comment, e.answer.Problem == "" || e.answer.Refused == refusedOutdated
	case recorded:
		comment, gotPast = record.Message, record.State == "succeeded"
	}
	if strings.HasPrefix(comment, refreshFailedLead) {
		return comment, true
	}
	return "", gotPast
}

// withConfigNotes adds to message the lines of source that name edited configuration files.
func withConfigNotes(message, source string) string {
	for _, lead := range []string{keptConfigsLead, replacedConfigsLead} {
		if _, rest, found := strings.Cut("\n"+source, "\n"+lead); found && !strings.Contains(message, lead) {
			files, _, _ := strings.Cut(rest, "\n")
			message = strings.TrimSpace(message) + "\n" + postgres.Clip(lead+files, maxNoteBytes)
		}
	}
	return strings.TrimSpace(message)
}

// saying replaces the host's message, except for what its apply said of
// configuration files: that may be why a later step fails.
func (h Host) saying(message string) Host {
	h.Message = withConfigNotes(message, h.Message)
	return h
}
