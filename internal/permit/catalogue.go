package permit

// Subject is what the glob of a permission is matched against.
type Subject string

// The subjects. The glob of a right on Everything is ignored or must be "*".
const (
	Minions    Subject = "minion"
	Keys       Subject = "key"
	Functions  Subject = "function"
	Users      Subject = "user"
	Roles      Subject = "role"
	Everything Subject = ""
)

// Entry explains a right.
type Entry struct {
	Right   Right
	Subject Subject
	Meaning string
}

// Catalogue returns every right that Saltern checks.
func Catalogue() []Entry {
	return []Entry{
		{ViewMinion, Minions, "See minions and their grains"},
		{ViewInventory, Minions, "See pending updates and installed packages"},
		{ViewRollout, Minions, "See rollouts"},
		{ViewCompliance, Minions, "See compliance"},
		{ViewJob, Minions, "See jobs and how they ended"},
		{RevealOutput, Minions, "See the arguments and output of other people's jobs"},
		{ViewKey, Keys, "See keys"},
		{AcceptKey, Keys, "Accept keys"},
		{RejectKey, Keys, "Reject keys"},
		{DeleteKey, Keys, "Delete keys"},
		{CollectInventory, Minions, "Scan minions and set them up"},
		{PlanPatch, Minions, "Start dry runs"},
		{ApplyPatch, Minions, "Apply updates"},
		{RebootPatch, Minions, "Reboot minions"},
		{DowngradePatch, Minions, "Go back to the versions that a rollout replaced"},
		{ApprovePatch, Minions, "Approve rollouts"},
		{OverridePatch, Minions, "Override a rollout's restrictions"},
		{ExemptCompliance, Minions, "Exempt minions from deadlines"},
		{KillJob, Minions, "Kill jobs"},
		{ExecuteSalt, Functions, "Run allow-listed Salt functions"},
		{ExecuteRaw, Functions, "Run any Salt function, with --allow-raw"},
		{ViewAudit, Everything, "Read the audit log"},
		{ManageUser, Users, "Manage users, their sessions and tokens"},
		{ManageRole, Roles, "Manage custom roles"},
		{EditSettings, Everything, "Change settings"},
	}
}

// Entries returns the rights that p grants.
func (p Permission) Entries() []Entry {
	var granted []Entry
	for _, entry := range Catalogue() {
		if p.grants(entry.Right) {
			granted = append(granted, entry)
		}
	}
	return granted
}
