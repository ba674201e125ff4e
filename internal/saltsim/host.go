package saltsim

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
)

// host is a Minion and what only the simulator knows about it. The slices and
// maps of the Minion may be shared, so they are replaced and never written to.
type host struct {
	Minion
	// key stands for the machine's public key.
	key string
	// generation makes each new key and boot id differ from the last.
	generation int
	// listensUntil is when the master rotates its AES key after a delete or
	// reject. Until then the minion still reads what is published.
	listensUntil time.Time
	rebooting    bool
	hold         holdMode
	overrides    map[string]Return
	recentJIDs   []string
	missed       []*task
	tasks        []*task
	lastPID      int
	lastStill    *Minion
}

// Add puts minions on the master, replacing any with the same id. It keeps
// their slices and maps without copying: the caller must not write to them.
func (m *Master) Add(minions ...Minion) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, minion := range minions {
		if old := m.hosts[minion.ID]; old != nil {
			m.powerOff(old)
			m.placeKey(old, Deleted)
		}
		h := &host{Minion: minion, key: "key of " + minion.ID, lastPID: 2000}
		h.Manager = cmp.Or(h.Manager, "apt")
		h.BootID = cmp.Or(h.BootID, h.newBootID())
		if h.Grains == nil && h.SharedGrains == nil {
			h.Grains = plainGrains(h.ID)
		}
		if h.ListsUpdated.IsZero() {
			h.ListsUpdated = m.now().Add(-h.ListsAge)
		}
		if h.LastUpgrade.IsZero() && h.LastUpgradeAge > 0 {
			h.LastUpgrade = m.now().Add(-h.LastUpgradeAge)
		}
		m.commons.pack(h)
		m.hosts[h.ID] = h
		m.placeKey(h, minion.Key)
		m.placeTwin(h, minion.DeniedTwin)
		m.announce(h)
	}
}

// Minion returns a copy of a minion as it is now.
func (m *Master) Minion(id string) (Minion, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	h := m.hosts[id]
	if h == nil {
		return Minion{}, false
	}
	return m.snapshot(h), true
}

// Update changes a minion from outside Salt, so the ledger does not show it.
// The function must not call the Master, change the id or write to what is shared.
func (m *Master) Update(id string, change func(*Minion)) {
	m.withHost(id, func(h *host) {
		before, after := m.snapshot(h), m.snapshot(h)
		change(&after)
		h.Minion = after
		if after.Key != before.Key {
			m.placeKey(h, after.Key)
		}
		if after.DeniedTwin != before.DeniedTwin {
			m.placeTwin(h, after.DeniedTwin)
		}
		switch {
		case after.Behaviour == Dead:
			m.powerOff(h)
		case before.Behaviour == Dead || after.Key != before.Key:
			m.announce(h)
		}
		m.resume(h)
	})
}

// SetBehaviour changes how a minion treats jobs from now on.
func (m *Master) SetBehaviour(id string, behaviour Behaviour) {
	m.Update(id, func(n *Minion) { n.Behaviour = behaviour })
}

func (m *Master) withHost(id string, use func(*host)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	h := m.hosts[id]
	if h == nil {
		panic(fmt.Sprintf("saltsim: no minion %q was added", id))
	}
	h.unpack()
	h.lastStill = nil
	use(h)
}

func (m *Master) snapshot(h *host) Minion {
	minion := h.clone()
	minion.Key = m.keyState(h)
	twin, denied := m.keys[Denied][h.ID]
	minion.DeniedTwin = denied && twin != h.key
	return minion
}

func (h *host) connected() bool { return h.Behaviour != Dead && !h.rebooting }

func (h *host) newBootID() string {
	h.generation++
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", h.ID, h.generation, h.BootID))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

// grains defers the merging of the host's present grains until they are sent.
func (h *host) grains() deferred {
	minion := h.still()
	return func() any { return minion.AllGrains() }
}

// powerOff ends everything that the machine was doing, transactions included.
func (m *Master) powerOff(h *host) {
	for _, t := range slices.Clone(h.tasks) {
		m.abandon(t, false)
	}
	m.closeOpenRuns(h)
	h.recentJIDs, h.missed = nil, nil
}

func (m *Master) restartMinion(h *host) {
	for _, t := range slices.Clone(h.tasks) {
		m.abandon(t, true)
	}
	h.recentJIDs, h.missed = nil, nil
	m.announce(h)
}

func (m *Master) reboot(h *host) {
	h.rebooting = true
	m.powerOff(h)
	m.after(h.RebootTime, func() {
		h.rebooting = false
		if h.BootID, h.StaleServices = h.newBootID(), nil; !h.BootsOldKernel {
			h.RebootReasons = nil
		}
		if !h.BootsOldKernel && h.PinnedKernel == "" {
			h.bootNewestKernel()
		}
		if h.StaysDown {
			h.Behaviour = Dead
		}
		m.after(h.BootTime, func() { m.finishBoot(h) })
		m.announce(h)
	})
}

func plainGrains(id string) map[string]any {
	sum := sha256.Sum256([]byte(id))
	address := fmt.Sprintf("10.0.%d.%d", sum[0], 2+sum[1]%250)
	return object{
		"host": id, "fqdn": id, "os": "Debian", "os_family": "Debian", "osrelease": "12", "osfinger": "Debian-12",
		"oscodename": "bookworm", "osarch": "amd64", "kernel": "Linux", "kernelrelease": "6.1.0-37-amd64",
		"virtual": "kvm", "num_cpus": 2, "mem_total": 3915, "saltversion": "3007.8",
		"ipv4": []any{address, "127.0.0.1"}, "fqdn_ip4": []any{address},
		"ip4_interfaces": object{"lo": []any{"127.0.0.1"}, "eth0": []any{address}},
	}
}
