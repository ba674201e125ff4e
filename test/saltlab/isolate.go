package saltlab

import (
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
)

// scratchDir holds every lab's files. isolate.sh makes it on a private tmpfs.
const scratchDir = "/run/saltlab"

//go:embed isolate.sh
var isolateScript string

// Isolate calls run in private network, mount, PID and UTS namespaces and
// returns its exit code. It gets there by starting the program again with the
// same arguments, so call it before doing anything else. The error names a
// missing prerequisite.
func Isolate(run func() int) (int, error) {
	if isolated() {
		return run(), nil
	}
	if err := needPrograms("salt-master", "salt-api", "salt-minion", "ip", "mount", "nsenter", "pivot_root"); err != nil {
		return 0, err
	}
	if os.Geteuid() != 0 {
		return 0, errors.New("a lab needs root to make its namespaces and throwaway roots")
	}
	if os.Getenv("SALTLAB_REEXECUTED") != "" {
		return 0, errors.New("the lab's namespaces are not private: " + scratchDir + " is missing or a network interface is up")
	}
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := exec.Command("sh", append([]string{"-ec", isolateScript, "saltlab", self}, os.Args[1:]...)...)
	cmd.Env = append(os.Environ(), "SALTLAB_REEXECUTED=1")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS,
		Unshareflags: syscall.CLONE_NEWNS, // unlike cloning, this also stops mounts from propagating
		Pdeathsig:    syscall.SIGKILL,
	}
	// Pdeathsig fires when the starting thread ends, not only the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	}
	if err != nil {
		return 0, fmt.Errorf("run in private namespaces (a container must be privileged): %w", err)
	}
	return 0, nil
}

func isolated() bool {
	if _, err := os.Stat(scratchDir); err != nil {
		return false
	}
	interfaces, err := net.Interfaces()
	for _, each := range interfaces {
		if each.Flags&net.FlagUp != 0 && each.Flags&net.FlagLoopback == 0 {
			return false
		}
	}
	return err == nil
}

func needPrograms(names ...string) error {
	var missing []string
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("not found on PATH: %s", strings.Join(missing, ", "))
	}
	return nil
}
