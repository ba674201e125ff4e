package saltlab

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/google/uuid"
)

//go:embed boot.sh
var bootScript string

const rebootRequestsFile = "/var/log/reboot-requests"

// A Root is a throwaway machine: an overlay on / whose changes stay in memory,
// with its own processes, /run, /dev, host name and boot id.
type Root struct {
	dir, hostname, path string
	init                daemon
}

// newRoot builds a root under dir and boots it.
func newRoot(t TB, dir, hostname string, layout layout) *Root {
	t.Helper()
	salt, err := exec.LookPath("salt-minion")
	must(t, err)
	r := &Root{
		dir:      dir,
		hostname: hostname,
		path:     filepath.Dir(salt) + ":/usr/sbin:/usr/bin:/sbin:/bin",
		init:     daemon{name: "the root of " + hostname, logFile: filepath.Join(dir, "boot.log")},
	}
	upper, work, merged := filepath.Join(dir, "upper"), filepath.Join(dir, "work"), filepath.Join(dir, "root")
	for _, each := range []string{upper, work, merged} {
		must(t, os.MkdirAll(each, 0o755))
	}
	baseLayout(hostname).write(t, upper)
	layout.write(t, upper)
	if err := syscall.Mount("overlay", merged, "overlay", 0, "lowerdir=/,upperdir="+upper+",workdir="+work); err != nil {
		t.Fatalf("saltlab: mount an overlay on /: %v", err)
	}
	t.Cleanup(func() { must(t, syscall.Unmount(merged, syscall.MNT_DETACH)) })
	r.init.endWith(t)
	r.boot(t)
	return r
}

// A layout is how a new root differs from the real one.
type layout struct {
	emptied []string          // folders
	hidden  []string          // files
	files   map[string]string // path to text
}

// write prepares the overlay's upper folder. It holds no symbolic links yet, so
// no write can be led out of it.
func (l layout) write(t TB, upper string) {
	t.Helper()
	for _, dir := range l.emptied {
		must(t, os.MkdirAll(upper+dir, 0o755))
		must(t, syscall.Setxattr(upper+dir, "trusted.overlay.opaque", []byte("y"), 0))
	}
	for _, file := range l.hidden {
		must(t, os.MkdirAll(filepath.Dir(upper+file), 0o755))
		must(t, syscall.Mknod(upper+file, syscall.S_IFCHR, 0)) // the overlay's mark for a deleted file
	}
	for file, text := range l.files {
		writeFile(t, upper+file, text)
	}
}

func baseLayout(hostname string) layout {
	const recordRequest = "#!/bin/sh\necho \"${0##*/}\" \"$@\" >>" + rebootRequestsFile + "\n"
	return layout{
		emptied: []string{"/boot", "/etc/salt", "/srv", "/var/cache", "/var/lib", "/var/log"},
		hidden: []string{
			"/etc/lsb-release", "/usr/bin/lsb_release", "/etc/resolv.conf",
			"/usr/bin/systemctl", "/usr/bin/systemd-run",
		},
		files: map[string]string{
			"/etc/hostname":      hostname + "\n",
			"/etc/hosts":         "127.0.0.1 " + hostname + " localhost\n::1 " + hostname + " localhost\n",
			"/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
			"/etc/machine-id":    strings.ReplaceAll(uuid.NewString(), "-", "") + "\n",
			"/usr/sbin/reboot":   recordRequest,
			"/usr/sbin/shutdown": recordRequest,
			rebootRequestsFile:   "",
		},
	}
}

func (r *Root) boot(t TB) {
	t.Helper()
	r.SetBootID(t, uuid.NewString())
	cmd := exec.Command("sh", "-ec", bootScript, "init", r.bootIDFile(), r.hostname)
	cmd.Dir = filepath.Join(r.dir, "root")
	cmd.Env = r.environ()
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
	}
	r.init.start(t, cmd)
	r.init.await(t, func() error {
		_, err := os.Stat(fmt.Sprintf("/proc/%d/root/run/booted", r.init.pid))
		return err
	})
}

func (r *Root) environ() []string {
	return []string{"PATH=" + r.path, "HOME=/root", "LANG=C.UTF-8"}
}

func (r *Root) bootIDFile() string { return filepath.Join(r.dir, "boot_id") }

// Command returns a command that runs inside the root.
func (r *Root) Command(program string, args ...string) *exec.Cmd {
	enter := []string{"--target", strconv.Itoa(r.init.pid), "--mount", "--pid", "--uts", "--ipc", "--", program}
	cmd := exec.Command("nsenter", append(enter, args...)...)
	cmd.Env = r.environ()
	return cmd
}

// Run runs a program inside the root and returns its standard output. It fails
// the test unless the program succeeds.
func (r *Root) Run(t TB, program string, args ...string) string {
	t.Helper()
	return output(t, r.Command(program, args...))
}

// WriteFile writes a file inside the root, and its parents.
func (r *Root) WriteFile(t TB, path, text string) {
	t.Helper()
	cmd := r.Command("sh", "-ec", `mkdir -p "$(dirname "$1")"; cat >"$1"`, "sh", path)
	cmd.Stdin = strings.NewReader(text)
	output(t, cmd)
}

// scratch returns a new empty folder outside the root.
func (r *Root) scratch(t TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(r.dir, "scratch")
	must(t, err)
	must(t, os.Chmod(dir, 0o755))
	return dir
}

// replaceDir makes path, inside the root, a copy of the outside folder source.
func (r *Root) replaceDir(t TB, path, source string) {
	t.Helper()
	cmd := r.Command("sh", "-ec", `rm -rf "$1"; mkdir -p "$1"; tar -x -C "$1"`, "sh", path)
	cmd.Stdin = strings.NewReader(output(t, exec.Command("tar", "-c", "-C", source, ".")))
	output(t, cmd)
}

// BootID returns what /proc/sys/kernel/random/boot_id says inside the root.
func (r *Root) BootID(t TB) string {
	t.Helper()
	return strings.TrimSpace(r.Run(t, "cat", "/proc/sys/kernel/random/boot_id"))
}

// SetBootID changes the boot id and nothing else.
func (r *Root) SetBootID(t TB, id string) {
	t.Helper()
	writeFile(t, r.bootIDFile(), id+"\n")
}

// RebootRequests returns each use of shutdown or reboot so far, such as
// "shutdown -r +1". Inside a root those programs only keep this record.
func (r *Root) RebootRequests(t TB) []string {
	t.Helper()
	return strings.FieldsFunc(r.Run(t, "cat", rebootRequestsFile), func(c rune) bool { return c == '\n' })
}
