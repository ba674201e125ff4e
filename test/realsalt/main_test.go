//go:build realsalt

// Package realsalt_test tests Saltern against a real Salt; see package saltlab.
package realsalt_test

import (
	"os"
	"testing"

	"github.com/saltern/saltern/test/saltlab"
)

// formulaRoot is the file root that users install on their master.
const formulaRoot = "../../formula/salt"

func TestMain(m *testing.M) {
	os.Exit(saltlab.Main(m))
}
