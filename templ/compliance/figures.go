// Package complianceview draws the Compliance pages and their settings.
package complianceview

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/templ/chart"
	"github.com/saltern/saltern/templ/ui"
)

const (
	hostsPath    = "/compliance/hosts"
	findingsPath = "/compliance/findings"
	evidencePath = "/compliance/evidence"
	burnDownPath = "/compliance/burn-down"

	withinDeadlines = string(compliance.Compliant + "," + compliance.DueSoon)
	dateFormat      = "2 Jan 2006"
	longDateFormat  = "2 January 2006"
)

// Question is what a Compliance page was asked about, and what else it could be asked about.
type Question struct {
	compliance.Subject
	List   ui.List
	Groups []compliance.Group
	// Mistake says why there is no answer. The Subject is then everyone, today.
	Mistake string
}

// aboutPath is the path of another page about the same day and group. pairs add parameters, or replace those two.
func aboutPath(subject compliance.Subject, path string, pairs ...string) string {
	day, group := "", ""
	if subject.Past {
		day = string(subject.Day)
	}
	if subject.Group.ID != 0 {
		group = ui.ID(subject.Group.ID)
	}
	return ui.Path(path, append([]string{"day", day, "group", group}, pairs...)...)
}

// HostsLink returns the path of the hosts behind a figure that are in some states, or for "" in any.
type HostsLink func(states string) string

// HostsOf links to a subject's hosts in some states. pairs are further parameters.
func HostsOf(subject compliance.Subject, pairs ...string) HostsLink {
	path := aboutPath(subject, hostsPath, pairs...)
	return func(states string) string {
		switch {
		case states == "":
			return path
		case path == hostsPath:
			return path + "?state=" + states
		}
		return path + "&state=" + states
	}
}

// onDay returns the subject as of another day.
func onDay(subject compliance.Subject, day compliance.Day) compliance.Subject {
	subject.Day, subject.Past = day, day < subject.Today
	return subject
}

func hostsOfSlice(subject compliance.Subject, by string, slice compliance.Slice) HostsLink {
	if by == compliance.ByGroup && subject.Group.ID == 0 {
		return HostsOf(subject, "group", slice.Key)
	}
	return HostsOf(subject, "by", by, "key", slice.Key)
}

func subjectName(subject compliance.Subject) string {
	if subject.Group.ID == compliance.NoGroup {
		return "Hosts in no group"
	}
	return cmp.Or(subject.Group.Name, "All hosts")
}

// SubjectTitle is as in "Production on 31 March 2026".
func SubjectTitle(subject compliance.Subject) string {
	return subjectName(subject) + " on " + subject.Day.Date().Format(longDateFormat)
}

func dayName(day compliance.Day) string { return day.Date().Format(dateFormat) }

// barOrder puts first the states that the percentage counts as met, and last the one that it leaves out.
func barOrder() []compliance.State {
	return []compliance.State{compliance.Compliant, compliance.DueSoon, compliance.Overdue, compliance.Unknown, compliance.Exempt}
}

// shownState is how a state looks, how its part of a bar is painted, and what it means.
type shownState struct {
	icon    ui.Icon
	tone    ui.Tone
	fill    chart.Fill
	meaning string
}

func shown(state compliance.State) shownState {
	switch state {
	case compliance.Compliant:
		return shownState{ui.IconCheck, ui.Good, chart.Solid, "A recent scan found nothing that is near its deadline."}
	case compliance.DueSoon:
		return shownState{ui.IconClock, ui.Warn, chart.Dotted, "An update or a reboot is close to its deadline. The host still counts as within it."}
	case compliance.Overdue:
		return shownState{ui.IconFailed, ui.Bad, chart.Hatched, "An update or a reboot has missed its deadline, or an installation was left unfinished."}
	case compliance.Exempt:
		return shownState{ui.IconSkipped, ui.Info, chart.Ruled, "An approved exemption covers the host, or all that is late on it. The percentage leaves it out."}
	}
	return shownState{ui.IconUnknown, ui.Quiet, chart.Crossed, "There is no recent scan that can be trusted. The host counts against the percentage."}
}

func complianceLook(state compliance.State) ui.Look {
	return ui.NewLook(state.Label(), shown(state).icon, shown(state).tone)
}

func stateBar(counts compliance.Counts, link HostsLink) []chart.Part {
	var parts []chart.Part
	var amounts []int
	for _, state := range barOrder() {
		count := counts.In(state)
		parts = append(parts, chart.Part{Fill: shown(state).fill, Title: state.Label() + ": " + ui.Count(count, "host"), Path: link(string(state))})
		amounts = append(amounts, count)
	}
	return chart.Stack(parts, amounts)
}

func percentText(counts compliance.Counts) string {
	percent, known := counts.Percent()
	if !known {
		return "–"
	}
	return strconv.FormatFloat(percent, 'f', -1, 64) + "%"
}

// percentSentence says in plain words what the percentage is made of.
func percentSentence(counts compliance.Counts, past bool) string {
	met, judged := counts.Compliant+counts.DueSoon, counts.Total()-counts.Exempt
	var text string
	switch {
	case counts.Total() == 0:
		return "There " + ui.IsAre(0, past) + " no hosts to judge."
	case judged == 0:
		return "Every host " + ui.IsAre(1, past) + " exempt, so there is no percentage."
	case met == 1 && judged == 1:
		text = "The one host that counts " + ui.IsAre(1, past) + " patched on time."
	case met == judged:
		text = fmt.Sprintf("All %s %s patched on time.", ui.Count(met, "host"), ui.IsAre(met, past))
	default:
		text = fmt.Sprintf("%s of %s %s patched on time.", ui.Number(met), ui.Count(judged, "host"), ui.IsAre(met, past))
	}
	if counts.Overdue > 0 {
		text += fmt.Sprintf(" %s %s overdue.", ui.Number(counts.Overdue), ui.IsAre(counts.Overdue, past))
	}
	if counts.Unknown > 0 {
		text += fmt.Sprintf(" %s %s be checked, which counts against the figure.", ui.Number(counts.Unknown), ui.ByTense(past, "could not", "cannot"))
	}
	if counts.Exempt > 0 {
		text += fmt.Sprintf(" %s more %s exempt and left out.", ui.Number(counts.Exempt), ui.IsAre(counts.Exempt, past))
	}
	return text
}

// trendSentence compares the present with the first day that has a percentage.
func trendSentence(trend compliance.Trend) string {
	if len(trend.Points) <= 1 {
		return "The record began today, and gains a point each day."
	}
	now, known := trend.Points[len(trend.Points)-1].Counts.Percent()
	for _, point := range trend.Points[:len(trend.Points)-1] {
		then, wasKnown := point.Counts.Percent()
		if !known || !wasKnown {
			continue
		}
		since := percentText(point.Counts) + " on " + dayName(point.Day) + "."
		points := strconv.FormatFloat(math.Round(math.Abs(now-then)*10)/10, 'f', -1, 64) + " points from "
		if strings.HasPrefix(points, "1 ") {
			points = "1 point from "
		}
		switch {
		case now > then:
			return "Up " + points + since
		case now < then:
			return "Down " + points + since
		}
		return "Unchanged from " + since
	}
	return "There is no earlier figure to compare with."
}

// dayPoint starts a chart's point for one of count days.
func dayPoint(subject compliance.Subject, day compliance.Day, count int) chart.Point {
	date := day.Date()
	point := chart.Point{Label: date.Format("2 Jan"), Title: date.Format("Mon " + dateFormat)}
	if count > 180 {
		point.Label = date.Format("Jan 2006")
	}
	if day == subject.Today {
		point.Label, point.Title = "Today", "Now"
	}
	return point
}

func trendSeries(trend compliance.Trend) chart.Series {
	points, least := make([]chart.Point, len(trend.Points)), 100.0
	for i, day := range trend.Points {
		point := dayPoint(trend.Subject, day.Day, len(points))
		percent, known := day.Counts.Percent()
		point.Value, point.Missing, point.Path = percent, !known, aboutPath(onDay(trend.Subject, day.Day), hostsPath)
		if known {
			least = min(least, percent)
			point.Title += ": " + percentText(day.Counts)
			point.Detail = ui.Number(day.Counts.Compliant+day.Counts.DueSoon) + " on time, " + ui.Number(day.Counts.Overdue) + " overdue, " + ui.Number(day.Counts.Unknown) + " unknown"
		} else {
			point.Detail = "No hosts to judge"
		}
		points[i] = point
	}
	return chart.Series{Scale: chart.PercentScale(least), Points: points}
}

func ageName(age compliance.AgeBucket) string {
	switch {
	case age.UntilDays == 0:
		return ui.Count(age.FromDays, "day") + " or more"
	case age.FromDays == 0:
		return "Under " + ui.Count(age.UntilDays, "day")
	}
	return ui.Number(age.FromDays) + " to " + ui.Count(age.UntilDays-1, "day")
}

// waitText writes a wait that is known to the hour.
func waitText(wait time.Duration) string {
	switch hours := int(wait / time.Hour); {
	case hours < 1:
		return "under 1 hour"
	case hours < 48:
		return ui.Count(hours, "hour")
	default:
		return strconv.FormatFloat(math.Round(float64(hours)/2.4)/10, 'f', -1, 64) + " days"
	}
}

func unlessZero(number int) string {
	if number == 0 {
		return ""
	}
	return strconv.Itoa(number)
}

func minionFindingsPath(ctx context.Context, subject compliance.Subject, master, id string, pairs ...string) string {
	master = ui.Master(ctx, master)
	subject.Group = compliance.Group{}
	return aboutPath(subject, findingsPath, append([]string{"minion", id, "master", master}, pairs...)...)
}
