package main

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"
)

// release is set by the linker in `make build`, `make dist` and the image.
var release string

type versionCommand struct{}

func (versionCommand) Run(out io.Writer) error {
	_, err := fmt.Fprintln(out, versionLine())
	return err
}

func versionLine() string {
	return fmt.Sprintf("saltern %s (%s, %s/%s)", versionNumber(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func versionNumber() string {
	var module string
	if build, ok := debug.ReadBuildInfo(); ok {
		module = strings.TrimPrefix(build.Main.Version, "v")
	}
	return cmp.Or(release, module, "(devel)")
}
