package saltlab

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

const externalPrefix = "TestExternal"

const instructions = `These tests need a real Salt. Choose one:

  An installed Salt. Install salt-master, salt-api and salt-minion 3006 or later
  (no service need run), iproute2 and util-linux, and run as root with Salt on
  PATH. The tests start a master of their own and patch only throwaway roots.
  The dnf and zypper tests also need rpm, dnf, zypper and createrepo-c.

  Your own master. Set SALT_API_BASE_URL, SALT_API_USERNAME and
  SALT_API_PASSWORD, and if needed SALT_API_EAUTH and SALT_API_CA_FILE. Only the
  TestExternal tests run, and they install nothing.
`

// Connection says how to reach and log in to a salt-api.
type Connection struct {
	URL, Username, Password string
	// Eauth and CAFile are empty when a user's own master was named without them.
	Eauth, CAFile string
}

// Environ returns the connection as the SALT_API_* variables that [Main] reads.
func (c Connection) Environ() []string {
	return []string{
		"SALT_API_BASE_URL=" + c.URL,
		"SALT_API_USERNAME=" + c.Username,
		"SALT_API_PASSWORD=" + c.Password,
		"SALT_API_EAUTH=" + c.Eauth,
		"SALT_API_CA_FILE=" + c.CAFile,
	}
}

// Main runs a package's tests and returns the exit code. When the SALT_API_*
// variables name a master it runs only the tests named TestExternal…; otherwise
// it runs them all under [Isolate]. If it can do neither, it fails with instructions.
func Main(m *testing.M) int {
	code, err := runTests(m)
	if err != nil {
		fmt.Fprintf(os.Stderr, "saltlab: %v\n\n%s", err, instructions)
		return 1
	}
	return code
}

func runTests(m *testing.M) (int, error) {
	_, external, err := externalConnection()
	if err != nil {
		return 0, err
	}
	if !external {
		return Isolate(m.Run)
	}
	flag.Parse()
	pattern := cmp.Or(flag.Lookup("test.run").Value.String(), "^"+externalPrefix)
	for alternative := range strings.SplitSeq(pattern, "|") {
		if !strings.HasPrefix(strings.TrimPrefix(alternative, "^"), externalPrefix) {
			return 0, fmt.Errorf("with SALT_API_BASE_URL set, -run must start with %s", externalPrefix)
		}
	}
	if err := flag.Set("test.run", pattern); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// Connect gives a test named TestExternal… the master that the environment
// names, or else a new lab with one accepted minion that has an update pending.
// The master may be someone's production, so the test must never really apply.
func Connect(t *testing.T, options Options) Connection {
	t.Helper()
	if !strings.HasPrefix(t.Name(), externalPrefix) {
		t.Fatalf("saltlab: only tests named %s… may use a master that is not their own", externalPrefix)
	}
	connection, external, err := externalConnection()
	must(t, err)
	if external {
		return connection
	}
	lab := Start(t, options)
	lab.AddMinion(t, "minion1", MinionOptions{
		Installed: []Package{{Name: "hello", Version: "1.0"}},
		Available: []Package{{Name: "hello", Version: "2.0"}},
	})
	return lab.Connection
}

func externalConnection() (c Connection, named bool, err error) {
	var missing []string
	required := func(name string) string {
		value := os.Getenv(name)
		if value == "" {
			missing = append(missing, name)
		}
		return value
	}
	c = Connection{
		URL:      required("SALT_API_BASE_URL"),
		Username: required("SALT_API_USERNAME"),
		Password: required("SALT_API_PASSWORD"),
		Eauth:    os.Getenv("SALT_API_EAUTH"),
		CAFile:   os.Getenv("SALT_API_CA_FILE"),
	}
	if c == (Connection{}) {
		return c, false, nil
	}
	if len(missing) > 0 {
		return c, false, fmt.Errorf("some SALT_API_* variables are set, but not %s", strings.Join(missing, " or "))
	}
	return c, true, nil
}
