package advisory

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/version"
)

const (
	// maxNameLength is for a package's name and for a version.
	maxNameLength = 256
	// maxRanges is how many one record may have for one package.
	maxRanges = 2000
)

type osvRange struct {
	Type   string         `json:"type"`
	Events list[osvEvent] `json:"events"`
}

// osvEvent has one field set.
type osvEvent struct {
	Introduced string `json:"introduced"`
	Fixed      string `json:"fixed"`
	Last       string `json:"last_affected"`
}

// subject is a package that an entry is about. fixed is set if it has a fixed version of its own.
type subject struct{ name, fixed string }

// read returns the packages that an entry is about, and its ranges, each made from common.
func (a osvAffected) read(document []byte, feed Feed, common Range) (subjects []subject, ranges []Range, err error) {
	if subjects, err = a.subjects(document, feed); err != nil {
		return nil, nil, err
	}
	if err := a.rate(document, feed, &common); err != nil {
		return nil, nil, err
	}
	var listed list[osvRange]
	if err := a.Ranges.decode(document, &listed); err != nil {
		return nil, nil, err
	}
	listed = slices.DeleteFunc(listed, func(r osvRange) bool { return r.Type == "GIT" })
	for _, r := range listed {
		found, err := r.ranges(feed.Scheme(), common)
		if err != nil {
			return nil, nil, err
		}
		ranges = append(ranges, found...)
	}
	if len(listed) == 0 {
		var versions list[string]
		if err := a.Versions.decode(document, &versions); err != nil {
			return nil, nil, err
		}
		if len(versions) == 0 || slices.ContainsFunc(versions, isNoName) {
			return nil, nil, errors.New("it gives no usable range or version")
		}
		for _, v := range versions {
			common.Introduced, common.Last = v, v
			ranges = append(ranges, common)
		}
	}
	return subjects, ranges, nil
}

func isNoName(text string) bool {
	return text == "" || len(text) > maxNameLength || postgres.Text(text) != text
}

// subjects takes SUSE's versions from its list of binaries, in which each entry repeats those of the record's other sources.
func (a osvAffected) subjects(document []byte, feed Feed) ([]subject, error) {
	var subjects []subject
	if feed == SUSE || feed == OpenSUSE {
		var specific struct {
			Binaries list[map[string]string] `json:"binaries"`
		}
		if err := a.Ecosystem.decode(document, &specific); err != nil {
			return nil, err
		}
		for _, binaries := range specific.Binaries {
			for name, fixed := range binaries {
				subjects = append(subjects, subject{name, fixed})
			}
		}
	}
	if subjects == nil {
		subjects = []subject{{name: a.Package.Name}}
	}
	if slices.ContainsFunc(subjects, func(s subject) bool { return isNoName(s.name) || s.fixed != "" && isNoName(s.fixed) }) {
		return nil, errors.New("a name or a version is missing or unusable")
	}
	return slices.DeleteFunc(subjects, func(s subject) bool {
		return !feed.NamesSources() && (strings.Contains(s.name, "-debuginfo") || strings.HasSuffix(s.name, "-debugsource"))
	}), nil
}

// ranges walks the events in the order of their versions, as OSV's schema says to.
func (r osvRange) ranges(scheme version.Scheme, common Range) (ranges []Range, err error) {
	type step struct {
		osvEvent
		key []byte
	}
	var steps []step
	for _, event := range r.Events {
		// What is left is a limit, which is for commits.
		switch at := cmp.Or(event.Introduced, event.Fixed, event.Last); {
		case at == "":
		case isNoName(at):
			return nil, fmt.Errorf("%.40q is not a version", at)
		case event.Introduced != "" && cmp.Or(event.Fixed, event.Last) != "":
			return nil, errors.New("an event both begins and ends a range")
		case at == "0":
			steps = append(steps, step{event, nil})
		case event.Last != "":
			// It takes effect just after its version.
			steps = append(steps, step{event, append(scheme.Key(at), 0)})
		default:
			steps = append(steps, step{event, scheme.Key(at)})
		}
	}
	if !slices.ContainsFunc(steps, func(s step) bool { return s.Introduced != "" }) {
		return nil, errors.New("a range has no beginning")
	}
	slices.SortStableFunc(steps, func(a, b step) int { return bytes.Compare(a.key, b.key) })
	var open *step
	end := func(at step) {
		ended := common
		if ended.Fixed, ended.Last = at.Fixed, at.Last; open.Introduced != "0" {
			ended.Introduced = open.Introduced
		}
		if at.Fixed == "" || !bytes.Equal(at.key, open.key) {
			ranges = append(ranges, ended)
		}
		open = nil
	}
	for _, s := range steps {
		if open == nil && s.Introduced != "" {
			open = &s
		} else if open != nil && s.Introduced == "" {
			end(s)
		}
	}
	if open != nil {
		end(step{})
	}
	return ranges, nil
}

// withRange adds to the ranges that one record has for one package. Of those that begin alike, the one with the
// lowest fix stands: a later one is a rebuild, and none at all is a tier of the release that did not get the fix.
func withRange(ranges []Range, added Range, scheme version.Scheme) []Range {
	i := slices.IndexFunc(ranges, func(r Range) bool {
		return r.Branch == added.Branch && r.Introduced == added.Introduced && r.Last == added.Last
	})
	if i < 0 {
		return append(ranges, added)
	}
	kept, other := ranges[i], added
	if added.Fixed != "" && (kept.Fixed == "" || bytes.Compare(scheme.Key(added.Fixed), scheme.Key(kept.Fixed)) < 0) {
		kept, other = other, kept
	}
	if kept.Severity = Worse(kept.Severity, other.Severity); !slices.Equal(kept.CVEs, other.CVEs) {
		kept.CVEs = slicex.Union(kept.CVEs, other.CVEs)
	}
	ranges[i] = kept
	return ranges
}

func compareRanges(a, b Range) int {
	return cmp.Or(cmp.Compare(a.Branch, b.Branch), cmp.Compare(a.Introduced, b.Introduced), cmp.Compare(a.Last, b.Last))
}
