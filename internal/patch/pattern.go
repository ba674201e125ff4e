package patch

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/fault"
)

// patternSyntax admits only globs that Go and the formula's Python read alike.
var patternSyntax = regexp.MustCompile(`^([\w.+:~*?-]|\[!?[\w.+~]([\w.+~]|-\w)*\])+$`)

func globOf(pattern string) string {
	return strings.ReplaceAll(pattern, "[!", "[^")
}

// CheckPattern returns an Invalid fault unless pattern is a shell glob for package names.
func CheckPattern(pattern string) error {
	if _, err := path.Match(globOf(pattern), ""); err != nil || len(pattern) > 255 || !patternSyntax.MatchString(pattern) {
		return fault.New(fault.Invalid, "bad_pattern", "A pattern is one package name of at most 255 characters, in which *, ? and [a-z] may stand for parts, such as linux-image-*.")
	}
	return nil
}

// Matches reports whether a checked pattern matches a package's name, its name:arch or its source package.
func Matches(pattern, key, source string) bool {
	return slices.ContainsFunc([]string{key, PackageName(key), source}, func(name string) bool {
		matched, _ := path.Match(globOf(pattern), name) // CheckPattern has ruled out an error
		return matched
	})
}
