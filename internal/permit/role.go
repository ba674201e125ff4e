package permit

import "slices"

// Role is a named set of permissions.
type Role struct {
	Name        string
	Description string
	Permissions []Permission
}

// Admin is the name of the role that holds everything.
const Admin = "admin"

// BuiltInRoles returns the roles that every console has, weakest first.
func BuiltInRoles() []Role {
	viewer := []Right{ViewMinion, ViewKey, ViewJob, ViewInventory, ViewRollout, ViewCompliance}
	role := func(name, description string, rights ...Right) Role {
		role := Role{Name: name, Description: description}
		for _, right := range rights {
			permission, err := Parse(right.String() + ":*")
			if err != nil {
				panic(err)
			}
			role.Permissions = append(role.Permissions, permission)
		}
		return role
	}
	viewerWith := func(rights ...Right) []Right { return slices.Concat(viewer, rights) }
	return []Role{
		role("viewer", "Sees minions, keys, updates and rollouts.", viewer...),
		role("manager", "A viewer who also approves exemptions and reads the audit log.", viewerWith(ViewAudit, ExemptCompliance)...),
		role("approver", "A viewer who also approves rollouts, and accepts and rejects keys.", viewerWith(AcceptKey, RejectKey, ApprovePatch)...),
		role("operator", "Manages keys, scans and patches.", viewerWith(AcceptKey, RejectKey, DeleteKey,
			CollectInventory, PlanPatch, ApplyPatch, RebootPatch, DowngradePatch, ExecuteSalt, KillJob)...),
		role(Admin, "Does everything.", Right{"*", "*"}),
	}
}
