package webtest

import "slices"

// Upgrade is a package and its versions, as a plan shows them.
type Upgrade struct {
	Package, Old, New string
}

// WalkPatchPath takes a minion whose key is pending all the way to patched, as a
// signed-in admin would. One of the upgrades must ask for a reboot.
func WalkPatchPath(b *Browser, id string, upgrades ...Upgrade) {
	b.t.Helper()
	b.Click("nav a", "Minions")
	b.WaitFor("tr", id, "Pending")

	b.Click("nav a", "Keys")
	b.Click("button", "Accept "+id)
	b.WaitFor("tr", id, "Accepted")

	b.Click("nav a", "Patching")
	b.WaitFor("tr", id, "Needs set-up")
	b.Click("button", "Set up")
	b.WaitFor("tr", id, "Has updates")
	b.Click("tbody a", id)
	waitForVersions(b, upgrades)

	b.Click("button", "Dry run")
	b.WaitFor("#rollout-status", "Ready for review")
	waitForVersions(b, upgrades)
	b.Type("#change_reference", "CHG-1042")
	b.Click("#confirm_real_apply")
	b.Click("button", "Apply to 1 minion")
	b.WaitFor("#rollout-status", "Succeeded")
	b.WaitFor("#hosts tr", id, "Succeeded", "Needs reboot")

	b.Click("nav a", "Audit")
	for _, step := range []string{"auth.login", "key.accept", "patch.setup", "rollout.create", "patch.dry_run", "rollout.confirm", "patch.apply"} {
		texts := []string{step, "admin", "Succeeded"}
		if slices.Contains([]string{"rollout.confirm", "patch.apply"}, step) {
			texts = append(texts, "CHG-1042")
		}
		b.WaitFor("tr", texts...)
	}
}

func waitForVersions(b *Browser, upgrades []Upgrade) {
	b.t.Helper()
	for _, upgrade := range upgrades {
		b.WaitFor("tr", upgrade.Package, upgrade.Old, upgrade.New)
	}
}
