package main

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/alecthomas/kong"
)

const variablePrefix = "SALTERN_"

// parsedAs reads every setting of one type, and answers a bad value with what a good one looks like.
func parsedAs[T any](expected string, parse func(text string) (T, error)) kong.Option {
	return kong.TypeMapper(reflect.TypeFor[T](), kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
		token, err := ctx.Scan.PopValue("setting's")
		if err != nil {
			return err
		}
		value, err := parse(strings.TrimSpace(token.String()))
		if err != nil {
			return fmt.Errorf("%q is not %s", token.String(), expected)
		}
		target.Set(reflect.ValueOf(value))
		return nil
	}))
}

func settingTypes() []kong.Option {
	return []kong.Option{
		parsedAs("a length of time such as 90s, 30m or 12h", time.ParseDuration),
		parsedAs("a whole number in plain digits", strconv.Atoi),
		parsedAs("a whole number in plain digits", func(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) }),
		parsedAs("a number such as 1.5", func(text string) (float64, error) { return strconv.ParseFloat(text, 64) }),
		parsedAs("debug, info, warn or error", func(text string) (level slog.Level, err error) {
			err = level.UnmarshalText([]byte(text))
			return level, err
		}),
	}
}

func checkListen(address string) error {
	if _, port, err := net.SplitHostPort(address); err == nil {
		if _, err := net.LookupPort("tcp", port); err == nil && port != "" {
			return nil
		}
	}
	return fmt.Errorf("--listen: %q is not an address and a port, such as 127.0.0.1:8080, or :8080 for every address", address)
}

// reviewEnvironment unsets our empty variables, which templates such as Compose's
// leave behind, and warns of each that nothing reads. It cannot refuse those:
// Kubernetes adds SALTERN_PORT and the like for a service called saltern.
func reviewEnvironment(app *kong.Application, warnings io.Writer) {
	var known []string
	for _, name := range secretVariables() {
		known = append(known, name, name+"_FILE")
	}
	for _, command := range app.Leaves(false) {
		for _, flag := range command.Flags {
			known = append(known, flag.Envs...)
		}
	}
	for _, variable := range os.Environ() {
		switch name, value, _ := strings.Cut(variable, "="); {
		case !strings.HasPrefix(strings.ToUpper(name), variablePrefix):
		case !slices.Contains(known, name):
			_, _ = fmt.Fprintf(warnings, "saltern: warning: %s is ignored, as there is no such setting; %s\n", name, suggest(name, known))
		case value == "":
			_ = os.Unsetenv(name) // it fails only on a name that cannot be set
		}
	}
}

// suggest names the known setting that typed is a slip for, or else says where to look.
func suggest(typed string, known []string) string {
	advice, fewest := "`saltern serve --help` lists them", 3
	for _, name := range known {
		if edits := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name)); edits < fewest {
			advice, fewest = "did you mean "+name+"?", edits
		}
	}
	return advice
}
