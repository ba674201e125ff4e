package saltlab

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

const (
	externalPrefix = "TestExternal"
	dryRunVariable = "SALT_API_DRY_RUN_MINION"
)

const instructions = `These tests need a real Salt. Choose one:

  An installed Salt. Install salt-master, salt-api and salt-minion 3006 or later
  (no service need run), iproute2 and util-linux, and run as root with Salt on
  PATH. The tests start a master of their own and patch only throwaway roots.
  The dnf and zypper tests also need rpm, dnf, zypper and createrepo-c.

  Your own master. Set SALT_API_BASE_URL, SALT_API_USERNAME and
  SALT_API_PASSWORD, and if needed SALT_API_EAUTH and SALT_API_CA_FILE. Only the
  TestExternal tests run, and they install nothing. Also set
  SALT_API_DRY_RUN_MINION to the id of the one minion that may get a dry run.
`

const dryRunInstructions = `A dry run refreshes a minion's package lists and takes its package lock, so the
choice of minion is yours. Set ` + dryRunVariable + ` to the exact id of one
that is set up (see docs/testing.md), or leave this test out with
ARGS="-skip DryRun".`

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
	connection, _ := connect(t, options)
	return connection
}

// ConnectForDryRun is [Connect], and also gives the id of the one minion that may
// get a dry run. On a user's master only the user chooses it, and own is nil.
func ConnectForDryRun(t *testing.T, options Options) (c Connection, id string, own *Minion) {
	t.Helper()
	c, own = connect(t, options)
	if own != nil {
		return c, own.ID, own
	}
	id = os.Getenv(dryRunVariable)
	if id == "" {
		t.Fatalf("saltlab: %s is not set\n\n%s", dryRunVariable, dryRunInstructions)
	}
	return c, id, nil
}

func connect(t *testing.T, options Options) (Connection, *Minion) {
	t.Helper()
	if !strings.HasPrefix(t.Name(), externalPrefix) {
		t.Fatalf("saltlab: only tests named %s… may use a master that is not their own", externalPrefix)
	}
	connection, external, err := externalConnection()
	must(t, err)
	if external {
		return connection, nil
	}
	lab := Start(t, options)
	minion := lab.AddMinion(t, "minion1", MinionOptions{
		Installed: []Package{{Name: "hello", Version: "1.0"}},
		Available: []Package{{Name: "hello", Version: "2.0"}},
	})
	return lab.Connection, minion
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
	// Whoever names a minion means their own master, and must not get a pass from a lab.
	if c == (Connection{}) && os.Getenv(dryRunVariable) == "" {
		return c, false, nil
	}
	if len(missing) > 0 {
		return c, false, fmt.Errorf("some SALT_API_* variables are set, but not %s", strings.Join(missing, " or "))
	}
	return c, true, nil
}
