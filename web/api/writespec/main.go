// Command writespec writes the OpenAPI document to the file that its argument names.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/saltern/saltern/web"
)

func main() {
	if err := write(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func write(args []string) error {
	if len(args) != 1 {
		return errors.New("usage: writespec FILE")
	}
	spec, err := web.Spec().YAML()
	if err != nil {
		return err
	}
	return os.WriteFile(args[0], spec, 0o644)
}
