package compliance

import (
	"cmp"
	"math"
)

// State is where a minion stands against its deadlines.
type State string

// The states. Every accepted minion is in exactly one.
const (
	Compliant State = "compliant"
	DueSoon   State = "due_soon"
	Overdue   State = "overdue"
	Exempt    State = "exempt"
	Unknown   State = "unknown"
)

// States returns every state, most urgent first.
func States() []State { return []State{Overdue, Unknown, DueSoon, Exempt, Compliant} }

// Label is the state as people read it.
func (s State) Label() string {
	return cmp.Or(map[State]string{Compliant: "Compliant", DueSoon: "Due soon", Overdue: "Overdue", Exempt: "Exempt"}[s], "Unknown")
}

// Counts are how many minions are in each state.
type Counts struct {
	Compliant int `json:"compliant"`
	DueSoon   int `json:"due_soon"`
	Overdue   int `json:"overdue"`
	Exempt    int `json:"exempt"`
	Unknown   int `json:"unknown"`
}

func (c *Counts) of(state State) *int {
	switch state {
	case Compliant:
		return &c.Compliant
	case DueSoon:
		return &c.DueSoon
	case Overdue:
		return &c.Overdue
	case Exempt:
		return &c.Exempt
	}
	return &c.Unknown
}

// In returns the count of one state.
func (c Counts) In(state State) int { return *c.of(state) }

// Total is the population.
func (c Counts) Total() int { return c.Compliant + c.DueSoon + c.Overdue + c.Exempt + c.Unknown }

// Percent is the share of minions within their deadlines, of all that are not exempt.
// It is rounded down to a tenth, so that 100 means all. With none to judge it is not known.
func (c Counts) Percent() (percent float64, known bool) {
	judged := c.Total() - c.Exempt
	if judged == 0 {
		return 0, false
	}
	return math.Floor(float64(1000*(c.Compliant+c.DueSoon))/float64(judged)) / 10, true
}
