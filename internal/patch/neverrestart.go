package patch

import (
	"context"

	"github.com/saltern/saltern/internal/postgres"
)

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
