package callformat

import "github.com/saltern/saltern/internal/slicex"

// Format names one way of writing a call. Its value is stable, for flags and URLs.
type Format string

// The formats. Detect is none itself: it asks Parse to find the format.
const (
	Detect      Format = ""
	CLI         Format = "cli"
	Python      Format = "python"
	JSON        Format = "json"
	URLEncoded  Format = "urlencoded"
	State       Format = "state"
	StateShort  Format = "state-short"
	StateSplit  Format = "state-split"
	Orchestrate Format = "orchestrate"
	Reactor     Format = "reactor"
	Schedule    Format = "schedule"
	Mine        Format = "mine"
	Overstate   Format = "overstate"
)

type codec struct {
	format Format
	name   string
	// read takes the whole text; readYAML takes the document of a YAML format.
	read     func(*reader)
	readYAML func(*reader, *node)
	write    func(*writer) string
}

func codecs() []codec {
	return []codec{
		{CLI, "Command line", (*reader).readCLI, nil, (*writer).writeCLI},
		{Python, "Python", (*reader).readPython, nil, (*writer).writePython},
		{JSON, "salt-api JSON", (*reader).readJSON, nil, (*writer).writeJSON},
		{URLEncoded, "salt-api URL-encoded", (*reader).readURLEncoded, nil, (*writer).writeURLEncoded},
		{State, "State", nil, (*reader).readStates, (*writer).writeStates},
		{StateShort, "State, name as ID", nil, (*reader).readStates, (*writer).writeStates},
		{StateSplit, "State, function in the list", nil, (*reader).readStates, (*writer).writeStates},
		{Orchestrate, "Orchestrate", nil, (*reader).readOrchestrate, (*writer).writeOrchestrate},
		{Reactor, "Reactor", nil, (*reader).readReactor, (*writer).writeReactor},
		{Schedule, "Scheduler", nil, (*reader).readSchedule, (*writer).writeSchedule},
		{Mine, "Mine", nil, (*reader).readMine, (*writer).writeMine},
		{Overstate, "Overstate", nil, (*reader).readOverstate, (*writer).writeOverstate},
	}
}

// Formats lists every format, in the order to show them.
func Formats() []Format {
	return slicex.Map(codecs(), func(c codec) Format { return c.format })
}

// Name returns the format's name for people, or "" if there is no such format.
func (f Format) Name() string {
	c, _ := f.codec()
	return c.name
}

func (f Format) codec() (codec, bool) {
	for _, c := range codecs() {
		if c.format == f {
			return c, true
		}
	}
	return codec{}, false
}
