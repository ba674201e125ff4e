package saltsim_test

import (
	"fmt"
	"time"

	"github.com/saltern/saltern/internal/saltsim"
)

// recordedEstate is the equivalent of the estate that the recordings came from.
func recordedEstate() map[string]saltsim.Minion {
	estate := map[string]saltsim.Minion{
		"web01": {}, "web02": {DeniedTwin: true}, "db01": {}, "1001": {},
		"old01": {Behaviour: saltsim.Dead}, "rej01": {Key: saltsim.Rejected},
	}
	for _, id := range []string{"*", "[x]", "a", "a,b", "web*", "web03", "x"} {
		estate[id] = saltsim.Minion{Key: saltsim.Pending}
	}
	addresses := map[string]string{"web01": "192.0.2.11", "web02": "192.0.2.12", "db01": "192.0.2.13", "1001": "192.0.2.14"}
	for id, minion := range estate {
		minion.ID, minion.SiteFormula = id, true
		minion.Grains = object{"ipv4": []any{"127.0.0.1", addresses[id]}}
		estate[id] = minion
	}
	return estate
}

func update(name, installed, candidate string) saltsim.Package {
	return saltsim.Package{Name: name, Installed: installed, Candidate: candidate}
}

func recordedPackages() []saltsim.Package {
	return []saltsim.Package{
		update("demo-plain", "1.9", "1.10"), update("demo-ssl", "1:3.0.1-1", "1:3.0.1-1+deb12u1"),
		update("demo-steady", "1.0", ""), update("demo-newdep", "", "1.0"),
		{Name: "demo-kernel", Installed: "1.0", Candidate: "2.0", NeedsReboot: true},
		{Name: "demo-keptback", Installed: "1.0", Candidate: "2.0", KeptBack: true},
		{Name: "demo-held", Installed: "1.0", Candidate: "2.0", Held: true},
	}
}

func resetEstate(a *api) {
	for _, minion := range recordedEstate() {
		a.Add(minion)
	}
}

func change(id string, edit func(*saltsim.Minion)) func(*api) {
	return func(a *api) { a.Update(id, edit) }
}

func give(id string, packages ...saltsim.Package) func(*api) {
	return change(id, func(n *saltsim.Minion) { n.Packages = packages })
}

func behave(id string, behaviour saltsim.Behaviour) func(*api) {
	return func(a *api) { a.SetBehaviour(id, behaviour) }
}

func both(first, second func(*api)) func(*api) {
	return func(a *api) { first(a); second(a) }
}

func scenarios() map[string]scenario {
	plain := update("demo-plain", "1.9", "1.10")
	slowUpgrade := func(packages ...saltsim.Package) func(*api) {
		return func(a *api) {
			a.Update("db01", func(n *saltsim.Minion) { n.Packages, n.LastUpgrade = packages, time.Now() })
			a.Hold("db01")
		}
	}
	withoutX := change("x", func(n *saltsim.Minion) { n.Key = saltsim.Deleted })
	return map[string]scenario{
		"acl-minimal":     {0: give("web01", recordedPackages()...)},
		"arg-coercion":    nil,
		"auth-acl-denied": nil,
		"auth-api-restart": {
			0: behave("web01", saltsim.Frozen),
			2: func(a *api) { a.StopAPI() },
			3: func(a *api) {
				a.restartAPI()
				a.Override("web01", "test.sleep", saltsim.Return{Value: true})
				a.SetBehaviour("web01", saltsim.Healthy)
			},
		},
		"auth-expired": {1: func(a *api) { a.advance(4 * time.Second) }},
		"auth-login":   nil,
		"events-auth":  nil,
		"grains": {0: func(a *api) {
			for id, grains := range at(recording(a.t, "grains")[1].Response.Body, "return", 0).(object) {
				a.Update(id, func(n *saltsim.Minion) { n.Grains = grains.(object) })
			}
			// The cached copy differs from the live one, which the first exchange reads.
			a.Override("web01", "grains.items", saltsim.Return{Value: at(recording(a.t, "grains")[0].Response.Body, "return", 0, "web01")})
		}},
		"http-bodies": nil,
		"jobs-caller-jid": {
			0: both(change("web01", countLines), change("1001", countLines)),
			9: func(a *api) { a.RestartMinion("web01") },
		},
		"jobs-partial": {
			0: func(a *api) {
				for _, id := range []string{"web01", "1001"} {
					a.Override(id, "cmd.run", saltsim.Return{Value: "done"})
					a.SetBehaviour(id, saltsim.Frozen)
				}
			},
			2: behave("web01", saltsim.Healthy),
			3: behave("1001", saltsim.Healthy),
		},
		"jobs-submit":           nil,
		"jobs-sync-dead-minion": nil,
		"keys-deleted-still-answers": {
			0: behave("db01", saltsim.Dead),
			4: change("1001", func(n *saltsim.Minion) { n.Key = saltsim.Accepted }),
		},
		"keys-denied-duplicate": {3: resetEstate, 6: resetEstate, 7: change("web02", func(n *saltsim.Minion) { n.Key = saltsim.Accepted })},
		"keys-list":             nil,
		"keys-odd-ids-by-dict":  {2: resetEstate, 4: resetEstate, 6: resetEstate, 8: resetEstate, 10: resetEstate},
		"keys-odd-ids-by-match": {2: resetEstate, 3: resetEstate, 4: resetEstate},
		"keys-transitions":      {1: resetEstate, 5: resetEstate, 9: resetEstate},
		"master-down": {
			0: both(withoutX, behave("db01", saltsim.Dead)),
			1: func(a *api) { a.SetMasterDown(true) },
			7: func(a *api) { a.SetMasterDown(false) },
		},
		"patch-concurrent":        {0: slowUpgrade(plain, update("demo-slow", "1.0", "2.0")), 9: func(a *api) { a.Release("db01") }},
		"patch-dry-run-and-apply": {0: give("web02", recordedPackages()...)},
		"patch-failing-postinst": {0: give("web02", plain, update("demo-tail", "1.0", "2.0"), update("demo-steady", "1.0", ""),
			saltsim.Package{Name: "demo-badpost", Installed: "1.0", Candidate: "2.0", FailsToConfigure: true})},
		"patch-kill-job":      {0: slowUpgrade(plain, update("demo-slow", "1.0", "2.0"), update("demo-tail", "1.0", "2.0"))},
		"patch-nothing-to-do": nil,
		"patch-test-flag":     {0: give("web02", plain), 3: give("web02", plain)},
		"pkg-list": {0: change("web01", func(n *saltsim.Minion) {
			for _, p := range recordedPackages() {
				p.Published, p.Candidate = p.Candidate, ""
				n.Packages = append(n.Packages, p)
			}
		})},
		"presence":               nil,
		"presence-frozen-minion": {0: both(behave("1001", saltsim.Frozen), behave("db01", saltsim.BehindNAT))},
	}
}

// countLines stands in for the two shell commands of the recording, which count
// how often a job really ran.
func countLines(n *saltsim.Minion) {
	lines := 0
	n.Override = func(call saltsim.Call) (saltsim.Return, bool) {
		switch {
		case call.Function != "cmd.run":
			return saltsim.Return{}, false
		case call.Args[0] == "wc -l /srv/count":
			return saltsim.Return{Value: fmt.Sprint(lines, " /srv/count")}, true
		}
		lines++
		return saltsim.Return{Value: fmt.Sprint(lines)}, true
	}
}
