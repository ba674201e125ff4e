package patch

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/slicex"
)

// maxNeverRestart bounds what goes with every restart to every minion.
const maxNeverRestart = 500

// unitGlob admits only globs that Go and the formula's Python read alike.
var unitGlob = regexp.MustCompile(`^[\w.:@*?-]{1,240}$`)

// DefaultNeverRestart are the units whose restart ends sessions or workloads, or cuts a host off.
func DefaultNeverRestart() []string {
	return []string{
		"dbus.service", "dbus-broker.service", "systemd-logind.service",
		"docker.service", "containerd.service", "cri-o.service", "crio.service", "podman*.service", "k3s*.service", "rke2-*.service",
		"lxc*.service", "lxd.service", "incus.service", "systemd-nspawn@*.service",
		"networking.service", "network.service", "NetworkManager.service", "systemd-networkd.service", "ifup@*.service", "wicked*.service",
		"wpa_supplicant*.service", "openvswitch*.service", "ovs*.service", "openvpn*.service",
		"display-manager.service", "gdm*.service", "lightdm.service", "sddm.service", "xdm.service",
		"*getty*.service", "user@*.service", "emergency.service", "rescue.service",
	}
}

func neverRestart() postgres.Setting[[]string] {
	return postgres.Setting[[]string]{Name: "never_restart", Default: DefaultNeverRestart()}
}

// NeverRestart returns the globs of the units that no rollout restarts.
func (s *Service) NeverRestart(ctx context.Context) ([]string, error) {
	return neverRestart().Get(ctx, s.DB)
}

// IsListed reports whether any of the never-restart globs covers a unit.
func IsListed(globs []string, unit string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		matched, _ := path.Match(glob, unit) // unitGlob has ruled out an error
		return matched
	})
}

// RestartRules are the site's limits on restarts.
type RestartRules struct {
	Never []string `json:"never_restart" nullable:"false" doc:"No rollout restarts these units. * and ? are wildcards, and a name without .service gets that ending."`
}

// Fields are what an edit can change.
func (r RestartRules) Fields() revision.Fields {
	return revision.Fields{"Never restarted": strings.Join(r.Never, " ")}
}

// RestartRules returns those in force. It needs edit:settings.
func (s *Service) RestartRules(ctx context.Context, actor permit.Actor) (RestartRules, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return RestartRules{}, err
	}
	never, err := s.NeverRestart(ctx)
	return RestartRules{never}, err
}

// tidied gives each name the ending without which it would match nothing, and drops repeats.
func (r RestartRules) tidied() (RestartRules, error) {
	if len(r.Never) > maxNeverRestart {
		return r, fault.New(fault.Invalid, "bad_unit", "List at most %d units. * stands for any part of a name.", maxNeverRestart)
	}
	never := []string{}
	for _, glob := range r.Never {
		if !unitGlob.MatchString(glob) {
			return r, fault.New(fault.Invalid, "bad_unit", "%.80q is not a unit's name. Write one such as postgresql@*.service, in which * and ? may stand for parts.", glob)
		}
		if !strings.HasSuffix(glob, ".service") && !strings.HasSuffix(glob, ".scope") && !strings.HasSuffix(glob, "*") {
			glob += ".service"
		}
		if !slices.Contains(never, glob) {
			never = append(never, glob)
		}
	}
	return RestartRules{never}, nil
}

// SetRestartRules replaces the rules, and returns them as they are stored. It needs edit:settings.
func (s *Service) SetRestartRules(ctx context.Context, actor permit.Actor, rules RestartRules) (stored RestartRules, err error) {
	action := audit.Action{Name: "settings.restarts.update", Resource: "settings:restarts"}
	err = s.Audit.Change(ctx, actor, permit.EditSettings, &action, TopicSettings, func(tx pgx.Tx) error {
		if stored, err = rules.tidied(); err != nil {
			return err
		}
		before, err := neverRestart().Lock(ctx, tx)
		if err != nil {
			return err
		}
		if err := revision.Check(ctx, RestartRules{before}.Fields()); err != nil {
			return err
		}
		action.Args = map[string]any{"added": slicex.Without(stored.Never, before), "lifted": slicex.Without(before, stored.Never)}
		return neverRestart().Set(ctx, tx, stored.Never)
	})
	return stored, err
}
