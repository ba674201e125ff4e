package saltlab

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"strings"
	"syscall"
)

// MinionOptions configure a minion. The zero value is an accepted Debian minion.
type MinionOptions struct {
	// Pending leaves the key for the test to accept. If the id is taken, Salt denies it.
	Pending bool
	// OS decides the package manager and the grains. The default is Debian.
	OS OS
	// Installed packages are put in place before the minion starts.
	Installed []Package
	// Available packages are published, and the package lists are refreshed.
	Available []Package
	// Grains are added to the minion's own.
	Grains map[string]any
	// Config adds to or replaces the minion's top-level settings.
	Config map[string]any
}

// A Minion is a real salt-minion in a [Root] of its own.
type Minion struct {
	*Root
	ID string
	// Address is the loopback address that it connects from and reports as its ipv4 grain.
	Address string

	lab       *Lab
	publicKey string
	process   daemon
	manager   packageManager
	published []builtPackage
}

// AddMinion starts a minion and waits until it answers a ping or, if its key is
// not accepted, until the master has the key. It is removed when the test ends.
func (l *Lab) AddMinion(t TB, id string, options MinionOptions) *Minion {
	t.Helper()
	number := l.minionCount.Add(1)
	hostname := fmt.Sprintf("host%d", number)
	dir := filepath.Join(l.dir, hostname)
	private, public := newKeyPair(t)
	m := &Minion{
		ID: id,
		// manage.present tells minions apart by address, and ignores 127.0.0.1.
		Address:   netip.AddrFrom4([4]byte{127, 1, byte(number >> 8), byte(number)}).String(),
		lab:       l,
		publicKey: public,
		process:   daemon{name: fmt.Sprintf("salt-minion %q", id), logFile: filepath.Join(dir, "minion.log")},
		manager:   options.OS.packageManager(t),
	}
	layout := m.manager.layout()
	layout.files["/etc/salt/minion"] = m.config(t, options)
	layout.files["/etc/salt/pki/minion/minion.pem"] = private
	layout.files["/etc/salt/pki/minion/minion.pub"] = public
	m.Root = newRoot(t, dir, hostname, layout)

	m.Install(t, append(m.manager.basePackages(), options.Installed...)...)
	m.Publish(t, append(m.manager.basePackages(), options.Available...)...)
	m.Refresh(t)
	if !options.Pending {
		l.storeKey(t, Accepted, id, public)
	}
	m.process.endWith(t)
	m.Start(t)
	return m
}

func (m *Minion) config(t TB, options MinionOptions) string {
	t.Helper()
	grains := map[string]any{"ipv4": []string{m.Address}}
	maps.Copy(grains, options.Grains)
	return saltConfig(t, map[string]any{
		"id":             m.ID,
		"master":         "127.0.0.1",
		"master_port":    m.lab.returnPort,
		"publish_port":   m.lab.publishPort,
		"source_address": m.Address,
		"pki_dir":        "/etc/salt/pki/minion",
		"grains":         grains,
		// Notice an accepted key or a restarted master in a second or two.
		"acceptance_wait_time": 1,
		"random_reauth_delay":  1,
		"recon_default":        200,
		"recon_max":            1000,
	}, options.Config)
}

// Start starts the minion after Stop or Kill, and waits as AddMinion does.
func (m *Minion) Start(t TB) {
	t.Helper()
	logged := len(m.Log())
	m.process.start(t, m.Command("salt-minion"))
	m.process.await(t, func() error {
		for _, bucket := range []Bucket{Pending, Denied, Rejected} {
			if m.lab.holdsKey(bucket, m.ID, m.publicKey) {
				return nil
			}
		}
		// A ping sent any earlier is lost, and costs the master's whole timeout.
		if !strings.Contains(m.Log()[logged:], "Minion is ready to receive requests") {
			return errors.New("it has not signed in to the master")
		}
		return m.ping()
	})
}

// WaitReady waits until the minion answers a ping, as it will once its key is accepted.
func (m *Minion) WaitReady(t TB) {
	t.Helper()
	m.process.await(t, m.ping)
}

func (m *Minion) ping() error {
	reply, err := m.lab.post("/run", m.lab.asAdmin(map[string]any{
		"client": "local", "tgt": []string{m.ID}, "tgt_type": "list", "fun": "test.ping",
		"timeout": 1, "gather_job_timeout": 1,
	}))
	if err != nil {
		return err
	}
	var answers map[string]any
	if json.Unmarshal(reply, &answers) != nil || answers[m.ID] != true {
		return fmt.Errorf("test.ping returned %s", reply)
	}
	return nil
}

// Call runs a function on the minion through the master, with every right, and
// returns its result. kwargs may be nil.
func (m *Minion) Call(t TB, function string, kwargs map[string]any, args ...any) json.RawMessage {
	t.Helper()
	reply := m.lab.Call(t, map[string]any{
		"client": "local", "tgt": []string{m.ID}, "tgt_type": "list", "fun": function,
		"arg": append([]any{}, args...), "kwarg": kwargs, "timeout": int(patience.Seconds()) / 2,
	})
	var results map[string]json.RawMessage
	if json.Unmarshal(reply, &results) != nil || results[m.ID] == nil {
		t.Fatalf("saltlab: %s on %q returned %s", function, m.ID, reply)
	}
	return results[m.ID]
}

// Stop ends the minion and its jobs with SIGTERM. The root stays up.
func (m *Minion) Stop(t TB) {
	t.Helper()
	m.process.end(t, syscall.SIGTERM)
}

// Kill ends the minion and its jobs with SIGKILL, as a crash would. The root
// stays up, and so does any process that left the minion's process group.
func (m *Minion) Kill(t TB) {
	t.Helper()
	m.process.end(t, syscall.SIGKILL)
}

// Restart is Stop and then Start.
func (m *Minion) Restart(t TB) {
	t.Helper()
	m.Stop(t)
	m.Start(t)
}

// Reboot kills every process in the root, empties /run, takes a new boot id and
// starts the minion again. Files and packages stay.
func (m *Minion) Reboot(t TB) {
	t.Helper()
	m.Kill(t)
	m.init.end(t, syscall.SIGKILL)
	m.boot(t)
	m.Start(t)
}

// Log returns all that the minion has logged.
func (m *Minion) Log() string { return m.process.log() }
