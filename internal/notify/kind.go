package notify

// Kind is the occasion of a message. Each destination chooses its kinds.
type Kind string

// The kinds.
const (
	ApprovalNeeded Kind = "approval_needed"
	// Planned announces a plan that will run by itself under a standing approval.
	Planned      Kind = "planned"
	StartingSoon Kind = "starting_soon"
	Paused       Kind = "paused"
	Finished     Kind = "finished"
	// Missed says that a planned run did not happen.
	Missed Kind = "missed"

	Overdue           Kind = "overdue"
	ScansFailing      Kind = "scans_failing"
	MasterUnreachable Kind = "master_unreachable"
	MasterBack        Kind = "master_back"
	PendingKeys       Kind = "pending_keys"

	ExemptionRequested Kind = "exemption_requested"
	ExemptionDecided   Kind = "exemption_decided"
	ExemptionExpiring  Kind = "exemption_expiring"

	ReportFailed Kind = "report_failed"

	NewVulnerabilities Kind = "new_vulnerabilities"

	// Test is sent only by Service.Test, and cannot be chosen.
	Test Kind = "test"
)

// Kinds lists what a destination can choose.
func Kinds() []Kind {
	return []Kind{ApprovalNeeded, Planned, StartingSoon, Paused, Finished, Missed, Overdue, ScansFailing, MasterUnreachable, MasterBack,
		PendingKeys, ExemptionRequested, ExemptionDecided, ExemptionExpiring, ReportFailed, NewVulnerabilities}
}

// Label is the kind as people read it.
func (k Kind) Label() string {
	return map[Kind]string{
		ApprovalNeeded: "Approval needed", Planned: "Rollout planned under a standing approval", StartingSoon: "Rollout starting soon",
		Paused: "Rollout paused", Finished: "Rollout finished", Missed: "Planned run did not happen",
		Overdue: "Hosts overdue", ScansFailing: "Scans keep failing", MasterUnreachable: "Master unreachable", MasterBack: "Master back",
		PendingKeys: "New pending keys", Test: "Test message",
		ExemptionRequested: "Exemption requested", ExemptionDecided: "Exemption approved or ended", ExemptionExpiring: "Exemption expires soon",
		ReportFailed: "Scheduled report not delivered", NewVulnerabilities: "New critical or exploited vulnerabilities",
	}[k]
}

// SiteWide reports whether the kind is never about a group's members, and so never reaches a destination that is limited to groups.
func (k Kind) SiteWide() bool { return k == PendingKeys || k == ReportFailed }
