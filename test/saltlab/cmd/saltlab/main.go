// Saltlab starts a throwaway Salt master with minions and runs a command beside
// them, for trying things by hand. It needs root and Salt on PATH.
//
//	go run ./test/saltlab/cmd/saltlab -minions 2 -- bash
//
// The command finds the API in the SALT_API_* variables. salt, salt-key and
// salt-run talk to the lab's master, and each minion's id is a program that runs
// its arguments in that minion's root: "minion1 dpkg -l".
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/saltern/saltern/test/saltlab"
)

type settings struct {
	minions, pending          int
	system, fileRoot, aclFile string
}

func main() {
	log.SetFlags(0)
	var s settings
	flag.IntVar(&s.minions, "minions", 1, "number of accepted minions")
	flag.IntVar(&s.pending, "pending", 0, "number of further minions whose keys are pending")
	flag.StringVar(&s.system, "os", "debian", "the minions' system: debian, rocky or suse")
	flag.StringVar(&s.fileRoot, "file-root", "", "the master's file root, such as formula/salt")
	flag.StringVar(&s.aclFile, "acl", "", "YAML file with rights for external_auth:file:"+saltlab.Username+" (default every right)")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Print("usage: saltlab [flags] -- command [argument...]")
		flag.PrintDefaults()
		os.Exit(2)
	}
	code, err := saltlab.Isolate(func() int { return run(s, flag.Args()) })
	if err != nil {
		log.Fatalf("saltlab: %v", err)
	}
	os.Exit(code)
}

func run(s settings, command []string) int {
	t := &session{}
	defer t.end()

	var options saltlab.Options
	if s.fileRoot != "" {
		options.FileRoots = []string{s.fileRoot}
	}
	if s.aclFile != "" {
		acl, err := os.ReadFile(s.aclFile)
		t.must(err)
		options.ACL = string(acl)
	}
	lab := saltlab.Start(t, options)
	bin := filepath.Join(lab.ConfigDir, "bin")
	t.must(os.Mkdir(bin, 0o755))
	for i := range s.minions + s.pending {
		minion := lab.AddMinion(t, fmt.Sprintf("minion%d", i+1), saltlab.MinionOptions{
			Pending:   i >= s.minions,
			OS:        saltlab.OS(s.system),
			Installed: []saltlab.Package{{Name: "hello", Version: "1.0"}, {Name: "libsecure", Version: "1.0"}},
			Available: []saltlab.Package{{Name: "hello", Version: "2.0"}, {Name: "libsecure", Version: "1.1", Security: true}},
		})
		t.must(os.WriteFile(filepath.Join(bin, minion.ID), enterScript(minion), 0o755))
	}

	t.must(os.Setenv("PATH", bin+":"+os.Getenv("PATH")))
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = slices.Concat(os.Environ(), lab.Environ(), []string{"SALT_CONFIG_DIR=" + lab.ConfigDir})
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // Ctrl-C is for the command
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	t.must(err)
	return 0
}

// enterScript returns a script that runs its arguments in the minion's root.
func enterScript(minion *saltlab.Minion) []byte {
	cmd := minion.Command("env")
	script := "#!/bin/sh\nexec env -i"
	for _, word := range slices.Concat(cmd.Env, []string{cmd.Path}, cmd.Args[1:]) {
		script += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return []byte(script + ` "$@"` + "\n")
}

// A session stands in for the test that would otherwise own the lab.
type session struct {
	cleanups []func()
	failed   bool
}

func (s *session) Cleanup(f func())                { s.cleanups = append(s.cleanups, f) }
func (s *session) Failed() bool                    { return s.failed }
func (s *session) Helper()                         {}
func (s *session) Logf(format string, args ...any) { log.Printf(format, args...) }

func (s *session) Fatalf(format string, args ...any) {
	log.Printf(format, args...)
	s.failed = true
	s.end()
	os.Exit(1)
}

func (s *session) must(err error) {
	if err != nil {
		s.Fatalf("saltlab: %v", err)
	}
}

func (s *session) end() {
	for len(s.cleanups) > 0 {
		last := s.cleanups[len(s.cleanups)-1]
		s.cleanups = s.cleanups[:len(s.cleanups)-1]
		last()
	}
}
