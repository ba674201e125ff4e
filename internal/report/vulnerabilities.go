package report

import (
	"context"
	"fmt"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/vulnerability"
)

// exposure is what an export says of its hosts' vulnerabilities. Unless the List is On, it is only the note.
type exposure struct {
	vulnerability.List
	note string
}

func (e *Export) readExposure(ctx context.Context) (x exposure, err error) {
	switch {
	case e.evidence.Past:
		return exposure{note: "They are not kept for past days. The findings have the fixes that were missing."}, nil
	case !e.actor.CanSome(permit.ViewMinion) || !e.actor.CanSome(permit.ViewInventory):
		return exposure{note: "They are left out, as " + e.actor.Username + " may not view the hosts' packages."}, nil
	}
	refs := []int64{}
	if err := e.service.compliance.EachHost(ctx, e.actor, compliance.HostQuery{Filter: e.request.Filter}, func(host compliance.Host) error {
		refs = append(refs, host.Ref)
		return nil
	}); err != nil {
		return x, err
	}
	if x.List, err = e.service.vulnerabilities.List(ctx, e.actor, vulnerability.Query{Refs: refs}); err != nil || !x.On {
		return exposure{note: "Not known. " + vulnerability.NoFeed.Sentence()}, err
	}
	// Those whose packages the maker may not view are not known either.
	x.Hosts = len(refs)
	x.note = fmt.Sprintf("The vendors' advisories showed %d when this was made, %d of them with a fix. They were known in full for %d of %s.",
		x.Total, x.Fixable, x.Known, prose.Count(x.Hosts, "host"))
	if !x.KnowsExploited {
		x.note += " Which are exploited was not known."
	}
	return x, nil
}

// sheets is empty where there is nothing to go by, as an empty sheet would read as none.
func (x exposure) sheets() []table {
	if !x.On {
		return nil
	}
	return []table{vulnerabilityTable(x.List, func(vulnerability.Vulnerability) bool { return true })}
}

func (x exposure) section(brief bool) section {
	if !x.On || x.Total == 0 && x.Known < x.Hosts {
		return section{table{name: "Vulnerabilities"}, x.note}
	}
	listed := " Listed are those that are exploited or have a fix. The spreadsheet has all."
	if brief {
		listed = " Listed are those that are exploited, or critical and have a fix."
	}
	return section{vulnerabilityTable(x.List, func(v vulnerability.Vulnerability) bool {
		return v.Exploited || v.Hosts.Fixable() > 0 && (!brief || v.Severity == advisory.Critical)
	}), x.note + listed}
}
