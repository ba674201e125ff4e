package saltlab

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
)

// Options configure a lab's master. The zero value works.
type Options struct {
	// ACL is master configuration in YAML with an external_auth block that gives
	// rights to [Username] under [Eauth]. Every account in it gets the lab's
	// password, under [SecondEauth] too. Empty gives Username every right.
	ACL string
	// FileRoots are the folders of the base environment.
	FileRoots []string
	// Config adds to or replaces the master's top-level settings.
	Config map[string]any
}

// A Lab is a running salt-master and salt-api. Its methods fail the test on any
// error. AddMinion and Call may be used concurrently; starts and stops may not.
type Lab struct {
	Connection
	// ConfigDir is what salt, salt-key and salt-run take as --config-dir.
	ConfigDir string

	dir                     string
	publishPort, returnPort int
	master, api             daemon
	client                  *http.Client
	minionCount             atomic.Int32
}

// Start starts a master and its API, waits until a login works, and removes
// both when the test ends. A failed test shows the end of their logs.
func Start(t TB, options Options) *Lab {
	t.Helper()
	if !isolated() {
		t.Fatalf("saltlab: a lab runs only under Main or Isolate, and not when SALT_API_BASE_URL is set")
	}
	dir, err := os.MkdirTemp(scratchDir, "lab")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })

	ports := freePorts(t, 3)
	l := &Lab{
		Connection: Connection{
			URL:      fmt.Sprintf("https://127.0.0.1:%d", ports[0]),
			Username: Username,
			Password: rand.Text(),
			Eauth:    Eauth,
			CAFile:   filepath.Join(dir, "ca.pem"),
		},
		ConfigDir:   filepath.Join(dir, "etc/salt"),
		dir:         dir,
		publishPort: ports[1],
		returnPort:  ports[2],
		master:      daemon{name: "salt-master", logFile: filepath.Join(dir, "master.log")},
		api:         daemon{name: "salt-api", logFile: filepath.Join(dir, "api.log")},
		client: &http.Client{Timeout: patience, Transport: &http.Transport{
			TLSClientConfig:   &tls.Config{RootCAs: writeCertificates(t, dir)},
			DisableKeepAlives: true, // the API may be restarted between calls
		}},
	}
	l.configure(t, options, ports[0])
	l.master.endWith(t)
	l.api.endWith(t)
	l.StartMaster(t)
	l.StartAPI(t)
	return l
}

func (l *Lab) configure(t TB, options Options, apiPort int) {
	t.Helper()
	fileRoots := []string{}
	for _, root := range options.FileRoots {
		root, err := filepath.Abs(root)
		must(t, err)
		_, err = os.Stat(root)
		must(t, err)
		fileRoots = append(fileRoots, root)
	}
	writeFile(t, filepath.Join(l.ConfigDir, "master"), saltConfig(t, map[string]any{
		"root_dir":              l.dir,
		"pki_dir":               filepath.Join(l.ConfigDir, "pki/master"),
		"interface":             "127.0.0.1",
		"publish_port":          l.publishPort,
		"ret_port":              l.returnPort,
		"worker_threads":        3,
		"file_roots":            map[string]any{"base": fileRoots},
		"pillar_roots":          map[string]any{"base": []string{}},
		"netapi_enable_clients": []string{"local", "local_async", "runner", "wheel"},
		"rest_cherrypy": map[string]any{
			"host":        "127.0.0.1",
			"port":        apiPort,
			"ssl_crt":     filepath.Join(l.dir, "api.pem"),
			"ssl_key":     filepath.Join(l.dir, "api.key"),
			"thread_pool": 30,
		},
	}, l.accountConfig(t, options.ACL), options.Config))
}

// StartMaster starts the master after StopMaster and waits until it listens.
func (l *Lab) StartMaster(t TB) {
	t.Helper()
	l.master.start(t, l.command("salt-master"))
	l.master.await(t, func() error {
		conn, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", l.returnPort))
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// StopMaster stops the master and leaves the API running.
func (l *Lab) StopMaster(t TB) {
	t.Helper()
	l.master.end(t, syscall.SIGTERM)
}

// StartAPI starts the API after StopAPI, on the same port, and waits until a login works.
func (l *Lab) StartAPI(t TB) {
	t.Helper()
	l.api.start(t, l.command("salt-api"))
	l.api.await(t, func() error {
		_, err := l.post("/login", l.asAdmin(nil))
		return err
	})
}

// StopAPI kills the API, which cuts its connections and loses its sessions.
func (l *Lab) StopAPI(t TB) {
	t.Helper()
	l.api.end(t, syscall.SIGKILL)
}

// RestartAPI is StopAPI and then StartAPI.
func (l *Lab) RestartAPI(t TB) {
	t.Helper()
	l.StopAPI(t)
	l.StartAPI(t)
}

// MasterLog returns all that the master has logged.
func (l *Lab) MasterLog() string { return l.master.log() }

// APILog returns all that the API has logged.
func (l *Lab) APILog() string { return l.api.log() }

// SaltVersion returns the installed Salt's version, such as "3006.0 (Sulfur)".
func (l *Lab) SaltVersion(t TB) string {
	t.Helper()
	return strings.TrimSpace(strings.TrimPrefix(output(t, l.command("salt-master", "--version")), "salt-master"))
}

func (l *Lab) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, append([]string{"--config-dir", l.ConfigDir}, args...)...)
	cmd.Dir = l.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + l.dir, "LANG=C.UTF-8"}
	return cmd
}

// freePorts finds ports that nothing listens on. The kernel gives outgoing
// connections even ports first and listeners odd ones, so they stay free.
func freePorts(t TB, count int) []int {
	t.Helper()
	ports := make([]int, count)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer func() { must(t, listener.Close()) }()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports
}
