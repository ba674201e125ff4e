// Package callformat translates between Salt's call formats and one Call. It does no I/O.
package callformat

// Client names the salt-api interface that runs a call.
type Client string

// The clients that a Call can name.
const (
	Local       Client = "local"
	LocalAsync  Client = "local_async"
	Runner      Client = "runner"
	RunnerAsync Client = "runner_async"
	Wheel       Client = "wheel"
	WheelAsync  Client = "wheel_async"
	// LocalBatch runs on Options["batch"] minions at a time, and LocalSubset on
	// Options["subset"] of them. Sending either as Local would reach them all at once.
	LocalBatch  Client = "local_batch"
	LocalSubset Client = "local_subset"
)

// Family returns Local, Runner or Wheel for the variants of each, and "" for an unknown client.
func (c Client) Family() Client {
	switch c {
	case Local, LocalAsync, LocalBatch, LocalSubset:
		return Local
	case Runner, RunnerAsync:
		return Runner
	case Wheel, WheelAsync:
		return Wheel
	}
	return ""
}

func (c Client) async() bool {
	return c == LocalAsync || c == RunnerAsync || c == WheelAsync
}

// Target selects the minions of a local call.
type Target struct {
	// Type is Salt's tgt_type, such as "glob", "list" or "compound".
	Type string
	// Expression is the target of every type but "list".
	Expression string
	// IDs is the target of type "list".
	IDs []string
}

// IsZero reports whether there is no target, as in a call read from a state file.
func (t Target) IsZero() bool {
	return t.Expression == "" && len(t.IDs) == 0
}

// Call is one function call as Salt will read it: positional "k=v" arguments
// have already moved to Kwargs and have their YAML types.
//
// Values are nil, bool, int64, float64, string, []any or map[string]any.
type Call struct {
	Client   Client
	Target   Target
	Function string
	Args     []any
	Kwargs   map[string]any
	// Options are the other lowstate keys, such as "timeout" or "ret".
	Options map[string]any
}

// LacksTarget reports whether the call is for minions and names none.
func (c Call) LacksTarget() bool { return c.Client.Family() == Local && c.Target.IsZero() }
