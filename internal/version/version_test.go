package version_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/version"
)

// generate returns versions made of few pieces, so that many differ only late or not at all.
func generate(count int, pieces ...string) []string {
	random := rand.New(rand.NewPCG(6, uint64(count)))
	pieces = append(pieces, "0", "00", "1", "01", "9", "10", "18446744073709551616", ".", ".", "+", "~", "~", "a", "Z", "rc")
	tail := func(most int) (text string) {
		for range random.IntN(most + 1) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	versions := make([]string, count)
	for i := range versions {
		versions[i] = []string{"", "", "", "", "0:", "2:", "10:"}[random.IntN(7)] + "1" + tail(3)
		if release := tail(2); release != "" {
			versions[i] += "-" + release
		}
	}
	return versions
}

type pair struct {
	left, right string
	order       int
}

// neighbours sorts versions by their keys. If the real tool agrees on each
// neighbouring pair, then it agrees on all pairs.
func neighbours(scheme version.Scheme, versions []string) []pair {
	compare := func(a, b string) int { return bytes.Compare(scheme.Key(a), scheme.Key(b)) }
	slices.SortFunc(versions, compare)
	pairs := make([]pair, len(versions)-1)
	for i := range pairs {
		pairs[i] = pair{versions[i], versions[i+1], compare(versions[i], versions[i+1])}
	}
	return pairs
}

func requireTool(t *testing.T, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		t.Fatalf("this test compares with %[1]s: install your system's %[1]s package", name)
	}
}

func TestDebOrderAgreesWithDpkg(t *testing.T) {
	t.Parallel()
	requireTool(t, "dpkg")
	versions := append(generate(500, "+b"), "1.0-1-1", "1.0-1-2", "1:1:0-1", "1.0-0", "1.0", "3.0.11-1~deb12u2", "3.0.11-1")
	var script strings.Builder
	for _, p := range neighbours(version.Deb, versions) {
		claim := fmt.Sprintf("'%s' %s '%s'", p.left, map[int]string{-1: "lt", 0: "eq"}[p.order], p.right)
		fmt.Fprintf(&script, "dpkg --compare-versions %s && echo agreed || echo %[1]s\n", claim)
	}
	shell := exec.CommandContext(t.Context(), "sh")
	shell.Stdin = strings.NewReader(script.String())
	output, err := shell.CombinedOutput()
	if err != nil || string(output) != strings.Repeat("agreed\n", len(versions)-1) {
		t.Fatalf("dpkg disagrees (%v):\n%s", err, strings.ReplaceAll(string(output), "agreed\n", ""))
	}
}

func TestRPMOrderAgreesWithRPM(t *testing.T) {
	t.Parallel()
	requireTool(t, "rpm")
	pairs := neighbours(version.RPM, append(generate(5000, "^", "_"), "1:3.4.0-2.el9", "1:3.4.2-1.el9", "3.5-1.el9_4"))
	var script strings.Builder
	for _, p := range pairs {
		fmt.Fprintf(&script, "io.write(rpm.vercmp(%q, %q), ' ')\n", p.left, p.right)
	}
	path := filepath.Join(t.TempDir(), "compare.lua")
	if err := os.WriteFile(path, []byte(script.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	output, err := exec.CommandContext(t.Context(), "rpm", "--eval", fmt.Sprintf("%%{lua: dofile(%q)}", path)).Output()
	answers := strings.Fields(string(output))
	if err != nil || len(answers) != len(pairs) {
		t.Fatalf("rpm gave %d answers for %d pairs: %v", len(answers), len(pairs), err)
	}
	for i, p := range pairs {
		if answers[i] != strconv.Itoa(p.order) {
			t.Errorf("%s against %s: got %d, and rpm says %s", p.left, p.right, p.order, answers[i])
		}
	}
}
