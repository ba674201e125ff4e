// Package saltlab runs an installed Salt for tests: a real salt-master and
// salt-api, and real salt-minions that each patch a throwaway root.
//
// Everything runs in private namespaces that have only a loopback interface,
// so a lab reaches no other machine, labs cannot collide, and nothing outlives
// the run. It needs Linux, root, and Salt 3006 or later on PATH. A test package
// hands its TestMain to [Main] and then calls [Start] or [Connect].
package saltlab

// TB is the part of [testing.TB] that a lab uses, so that a program can run one too.
type TB interface {
	Cleanup(func())
	Failed() bool
	Fatalf(format string, args ...any)
	Helper()
	Logf(format string, args ...any)
}

func must(t TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("saltlab: %v", err)
	}
}
