package patch_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

// stopped returns a console without background work, which has scanned nobody.
func stopped(t *testing.T, minions ...saltsim.Minion) (env *apptest.Env, poll func() (asked []int)) {
	t.Parallel()
	env = apptest.Polled(t, apptest.Options{Minions: minions})
	return env, func() (asked []int) {
		seen := len(env.Sim.Calls(statusFunction))
		apptest.Must(t, env.Pollers.PollNow(t.Context(), fleet.PollPatches, salt.DefaultMaster))
		for _, call := range env.Sim.Calls(statusFunction)[seen:] {
			asked = append(asked, len(call.Minions))
		}
		return asked
	}
}

func TestAMasterIsSentNoMoreScansThanItHasRoomFor(t *testing.T) {
	env, poll := stopped(t, cleanHosts(1150)...)
	// A poll reads its last job, and nothing else does here.
	equal(t, "at first", poll(), slices.Repeat([]int{100}, 10))
	apptest.Must(t, env.Patch.RequestScan(t.Context(), env.Accounts.CommandLine(), apptest.Names("web-1149")))
	equal(t, "once one job has been read", poll(), []int{100})
	if calls := env.Sim.Calls(statusFunction); !slices.Contains(calls[len(calls)-1].Minions, "web-1149") {
		t.Error("a scan that was asked for had to wait its turn")
	}
	env.Run(t)
	env.AwaitScans(t)
}

func TestStragglersKeepNoOtherMinionFromItsScan(t *testing.T) {
	env, poll := stopped(t, cleanHosts(1300)...)
	poll()
	env.Advance(2 * time.Minute)
	equal(t, "while the jobs are only unread", poll(), []int{100})
	_, err := env.DB.Exec(t.Context(), "UPDATE scan_jobs SET probed = true")
	apptest.Must(t, err)
	if asked := poll(); len(asked) < 2 {
		t.Errorf("beside the stragglers it asked only %v", asked)
	}
}

func TestASlowMasterGetsARest(t *testing.T) {
	env, poll := stopped(t, cleanHosts(110)...)
	env.Sim.Inject(saltsim.Fault{Function: statusFunction, Delay: 4 * time.Second})
	equal(t, "while it is slow", poll(), []int{100})
	env.Advance(time.Minute)
	equal(t, "after its rest", poll(), []int{10, 100})
}

func largeHost(id string, installed, pending int) saltsim.Minion {
	minion := saltsim.Minion{ID: id, Synced: true}
	for i := range installed {
		if p := (saltsim.Package{Name: fmt.Sprintf("%s%05d", id, i), Installed: "1", Candidate: "3"}); i < pending {
			minion.Packages = append(minion.Packages, p)
		} else {
			minion.SharedPackages = append(minion.SharedPackages, p)
		}
	}
	return minion
}

func TestLargeAnswersAreStoredApartOrRefused(t *testing.T) {
	w := startWith(t, apptest.Options{Minions: []saltsim.Minion{cleanHost("web"), largeHost("large", 2500, 2500), largeHost("behind", 5001, 5001), largeHost("full", 20_001, 0)}})
	equal(t, "the large one", []any{w.report("large").Minion.Scan, len(w.report("large").Updates)}, []any{fleet.ScanOK, 2500})
	if !slices.ContainsFunc(w.Sim.Calls(statusFunction), func(call saltsim.Entry) bool { return slices.Equal(call.Minions, []string{"large"}) }) {
		t.Error("the large one had no job of its own")
	}
	for id, limit := range map[string]string{"behind": "5000 pending updates", "full": "20000 installed packages"} {
		if got := w.report(id).Minion; got.Scan != fleet.ScanFailed || !strings.Contains(got.FailureText, limit) {
			t.Errorf("%s: got %+v, want a failure that names the limit of %s", id, got.PatchFacts, limit)
		}
	}
}

func TestAnAnswerOverTheReplyLimitSpoilsNoOther(t *testing.T) {
	w := startWith(t, apptest.Options{Minions: []saltsim.Minion{cleanHost("web"), largeHost("large", 300, 300)},
		Salt: func(config *salt.Config) { config.MaxReplyBytes = 64 << 10 }})
	equal(t, "the other", w.report("web").Minion.Scan, fleet.ScanOK)
	if got := w.report("large").Minion; got.Scan != fleet.ScanFailed || !strings.Contains(got.FailureText, "--salt-max-reply-mb") {
		t.Errorf("got %+v, want a failure that names the setting", got.PatchFacts)
	}
}

// BenchmarkLargeReport times a rollout's read-back of a minion with four packages for each update. That
// includes the simulator's work. The minion reports, is patched, falls behind again, and goes back.
func BenchmarkLargeReport(b *testing.B) {
	for _, pending := range []int{1250, 5000} {
		b.Run(fmt.Sprint(pending), func(b *testing.B) {
			for b.Loop() {
				env := apptest.Polled(b, apptest.Options{Minions: []saltsim.Minion{largeHost("large", 4*pending, pending)}})
				minion := fleet.Identity{Ref: apptest.Scalar[int64](b, env.DB, "SELECT ref FROM minions"), Master: salt.DefaultMaster, ID: "large"}
				for _, step := range [][3]string{{"first", "1", "3"}, {"patched", "2", "2"}, {"behind", "2", "3"}, {"back", "1", "3"}} {
					env.Sim.Update("large", func(m *saltsim.Minion) {
						for i := range m.Packages {
							m.Packages[i].Installed, m.Packages[i].Candidate = step[1], step[2]
						}
					})
					began := time.Now()
					results, err := env.Patch.Scan(b.Context(), minion.Master, []fleet.Identity{minion})
					if err != nil || !results.AllSucceeded() {
						b.Fatal(err, results.Failed())
					}
					b.ReportMetric(time.Since(began).Seconds(), "s-"+step[0])
				}
			}
		})
	}
}

func TestASetUpThatIsBeingFollowedStaysOpenAfterItsSenderDies(t *testing.T) {
	env, _ := stopped(t, apptest.Host("web"))
	admin := env.User(t, "admin")
	apptest.Must(t, env.Patch.SetUp(t.Context(), admin, apptest.Names("web")))
	_, err := env.DB.Exec(t.Context(), "UPDATE audit_leases SET expires_at = now()")
	apptest.Must(t, err)
	open, _, err := env.Audit.List(t.Context(), admin, audit.Query{Result: audit.Open})
	if err != nil || len(open) != 1 || open[0].Name != "patch.setup" {
		t.Errorf("open: %+v, %v", open, err)
	}
}
