package compliance_test

import (
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/group"
)

func (w *world) audited(prefix string) []string {
	w.t.Helper()
	return apptest.Scalar[[]string](w.t, w.DB, `SELECT ARRAY(SELECT action || ' ' || outcome FROM audit_log WHERE starts_with(action, $1) ORDER BY id)`, prefix)
}

func TestPolicies(t *testing.T) {
	w := start(t, host("a", securityFix("openssl")), host("b", securityFix("openssl")))
	w.liveTo(8)
	ctx, service := t.Context(), w.Compliance
	production, err := w.Groups.Create(ctx, w.admin, group.Draft{Name: "Production", MinionIDs: []string{"a"}})
	w.must(err)
	strict := compliance.Policy{Name: "Strict", GroupID: production.ID, Limits: testLimits()}
	strict.Limits.Security = 5

	_, err = service.SavePolicy(ctx, w.User(t, "manager"), strict)
	refused(t, err, "forbidden")
	for code, spoil := range map[string]func(*compliance.Policy){
		"bad_name":      func(p *compliance.Policy) { p.Name = " " },
		"duplicate":     func(p *compliance.Policy) { p.Name = "default" },
		"bad_limit":     func(p *compliance.Policy) { p.Limits.Scan = 0 },
		"unknown_group": func(p *compliance.Policy) { p.GroupID = 99 },
		"not_found":     func(p *compliance.Policy) { p.ID = 99 },
		"last_policy":   func(p *compliance.Policy) { p.ID = 1 },
	} {
		policy := strict
		spoil(&policy)
		_, err := service.SavePolicy(ctx, w.admin, policy)
		refused(t, err, code)
	}
	refused(t, service.DeletePolicy(ctx, w.admin, 1), "last_policy")

	id, err := service.SavePolicy(ctx, w.admin, strict)
	w.must(err)
	equal(t, "with both", w.verdicts(""), map[string]string{
		"a": "overdue: openssl has waited 8 days; the limit is 5.", "b": "compliant: openssl has waited 8 days; the limit is 14."})
	refused(t, w.Groups.Delete(ctx, w.admin, production.ID), "group_in_use")
	w.must(service.DeletePolicy(ctx, w.admin, id))
	equal(t, "without it", w.verdicts("")["a"], "compliant: openssl has waited 8 days; the limit is 14.")
	audited := w.audited("policy.")
	equal(t, "audited", audited[len(audited)-2:], []string{"policy.create succeeded", "policy.delete succeeded"})
	equal(t, "audited in all", len(audited), 11)
}

func TestExemptions(t *testing.T) {
	w := start(t, host("web-1", securityFix("openssl")), host("db-1", securityFix("openssl")))
	w.liveTo(20)
	ctx, service := t.Context(), w.Compliance
	operator, manager := w.User(t, "operator"), w.User(t, "manager")
	_, err := w.DB.Exec(ctx, `INSERT INTO notify_destinations VALUES (gen_random_uuid(), 'ops', 'webhook', '{exemption_requested,exemption_expiring}', '{}', '{}')`)
	w.must(err)
	told := func() []string {
		return apptest.Scalar[[]string](t, w.DB, "SELECT ARRAY(SELECT title FROM notify_deliveries ORDER BY created_at)")
	}
	overdue := func() int { return len(w.hosts(compliance.HostQuery{States: []compliance.State{compliance.Overdue}})) }
	request := compliance.Request{Minions: apptest.Names("web-1", "db-1"), Package: "openssl", Reason: "The vendor has not certified it.", LastDay: w.day(29)}

	for code, spoil := range map[string]func(*compliance.Request){
		"bad_minions":    func(r *compliance.Request) { r.Minions = nil },
		"unknown_minion": func(r *compliance.Request) { r.Minions = apptest.Names("web-9") },
		"bad_reason":     func(r *compliance.Request) { r.Reason = " \n" },
		"bad_owner":      func(r *compliance.Request) { r.Owner = strings.Repeat("é", 101) },
		"bad_pattern":    func(r *compliance.Request) { r.Package = "openssl curl" },
		"bad_expiry":     func(r *compliance.Request) { r.LastDay = w.day(19) },
	} {
		spoilt := request
		spoil(&spoilt)
		_, err := service.RequestExemption(ctx, operator, spoilt)
		refused(t, err, code)
	}
	_, err = service.RequestExemption(ctx, w.User(t, "viewer"), request)
	refused(t, err, "forbidden")
	_, err = service.RequestExemption(ctx, w.Limited(t, "view:*:*", "plan:patch:web-*"), request)
	refused(t, err, "forbidden")

	id, err := service.RequestExemption(ctx, manager, request)
	w.must(err)
	equal(t, "overdue while it waits", overdue(), 2)
	refused(t, service.ApproveExemption(ctx, manager, id), "own_request")
	refused(t, service.ApproveExemption(ctx, operator, id), "forbidden")
	refused(t, service.ApproveExemption(ctx, w.Limited(t, "view:*:*", "exempt:compliance:web-*"), id), "forbidden")
	partial := w.Limited(t, "view:compliance:web-*", "exempt:compliance:*")
	refused(t, service.ApproveExemption(ctx, partial, id), "forbidden")
	refused(t, service.ApproveExemption(ctx, w.Limited(t, "view:compliance:mail-*", "exempt:compliance:*"), id), "not_found")
	shown, err := service.Exemption(ctx, partial, id)
	w.must(err)
	equal(t, "the minions shown", len(shown.Minions), 1)

	w.must(service.ApproveExemption(ctx, w.admin, id))
	refused(t, service.ApproveExemption(ctx, w.admin, id), "not_requested")
	equal(t, "overdue once approved", overdue(), 0)
	w.must(service.Upkeep(ctx))
	equal(t, "told nine days before", told(), []string{"Exemption 1 needs approval"})
	w.goTo(23)
	w.must(service.Upkeep(ctx))
	w.must(service.Upkeep(ctx))
	equal(t, "told six days before", told(), []string{"Exemption 1 needs approval", "Exemption 1 expires soon"})

	refused(t, service.EndExemption(ctx, operator, id, ""), "forbidden")
	w.must(service.EndExemption(ctx, manager, id, ""))
	refused(t, service.EndExemption(ctx, manager, id, ""), "ended")
	equal(t, "overdue once revoked", overdue(), 2)
	evidence, err := service.Evidence(ctx, w.admin, compliance.Filter{Day: w.day(22)})
	w.must(err)
	equal(t, "the day before", evidence.Counts, compliance.Counts{Exempt: 2})
	equal(t, "its status then", evidence.Exemptions[0].Status, compliance.Active)
	equal(t, "audited", w.audited("exemption.end"), []string{"exemption.end refused", "exemption.end succeeded", "exemption.end refused"})
}
