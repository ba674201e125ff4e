package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

const (
	estateSeed       = 1
	minionsPerMaster = 10_000
	smallestEstate   = 200
	configName       = "saltern.yaml"
	feedsName        = "feeds"
	// sampledMinions are enough to have seen nearly every version.
	sampledMinions = 3000
	// estateMemory is how far garbage may swell this process, up to largestEstate minions.
	estateMemory, largestEstate = 1800 << 20, 100_000
)

// estate is the simulated masters.
type estate struct {
	masters []*saltsim.Master
	// ids holds each master's minions that can be scanned.
	ids [][]string
	// typical is a minion in the scoped user's scope that has an average number of updates.
	typical   string
	offerings offerings
}

// startEstate also writes the config file that leads a console to the masters.
func startEstate(size int, dir string) (_ *estate, err error) {
	e := &estate{offerings: offerings{}}
	defer func() {
		if err != nil {
			e.close()
		}
	}()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	const eauth, username = "file", "saltern"
	config := "salt_username: " + username + "\nmasters:\n"
	debug.SetMemoryLimit(estateMemory * int64(max(size, largestEstate)) / largestEstate)
	next, stop := iter.Pull(saltsim.ReferenceMinions(size, estateSeed))
	defer stop()
	for left := size; left > 0; left -= minionsPerMaster {
		master, err := saltsim.Start(saltsim.Options{Eauth: eauth, Username: username, LedgerChangesOnly: true,
			MasterConfig: salt.ExternalAuth(eauth, username, salt.Config{})})
		if err != nil {
			return nil, err
		}
		var ids []string
		for range min(left, minionsPerMaster) {
			minion, _ := next()
			if master.Add(minion); !reports(minion) {
				continue
			}
			if ids = append(ids, minion.ID); len(e.masters) == 0 && len(ids) <= sampledMinions {
				e.offerings.learn(minion)
			}
			if updates := len(minion.Packages); e.typical == "" && strings.HasPrefix(minion.ID, "web-") && updates >= 28 && updates <= 36 {
				e.typical = minion.ID
			}
		}
		e.masters, e.ids = append(e.masters, master), append(e.ids, ids)
		name := masterName(len(e.masters) - 1)
		ca, secret := filepath.Join(dir, name+".pem"), filepath.Join(dir, name+".password")
		if err := errors.Join(os.WriteFile(ca, master.CAPEM(), 0o600), os.WriteFile(secret, []byte(master.Password()), 0o600)); err != nil {
			return nil, err
		}
		config += fmt.Sprintf("  - {name: %s, url: %q, ca_file: %q, password_file: %q}\n", name, master.URL(), ca, secret)
	}
	return e, os.WriteFile(filepath.Join(dir, configName), []byte(config), 0o600)
}

func (e *estate) close() {
	for _, master := range e.masters {
		master.Close()
	}
}

// reports says whether a minion answers a scan with its packages.
func reports(minion saltsim.Minion) bool {
	return minion.Key == saltsim.Accepted && minion.Synced && minion.Behaviour != saltsim.Dead && minion.Behaviour != saltsim.UnsupportedOS
}

func masterName(i int) string { return fmt.Sprintf("salt%02d", i+1) }

// dumpEstate leaves out the packages of minions that a scan would not reach.
func dumpEstate(out io.Writer, size int) error {
	buffered := bufio.NewWriter(out)
	encoder := json.NewEncoder(buffered)
	for minion := range saltsim.ReferenceMinions(size, estateSeed) {
		line := map[string]any{"id": minion.ID, "key": minion.Key.String(), "grains": minion.AllGrains()}
		if reports(minion) {
			line["installed"], line["updates"], line["reboot_required"] = minion.Inventory(), minion.Packages, len(minion.RebootReasons) > 0
		}
		if err := encoder.Encode(line); err != nil {
			return err
		}
	}
	return buffered.Flush()
}
