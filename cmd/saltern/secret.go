package main

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	adminPasswordVariable    = "SALTERN_ADMIN_PASSWORD"
	databasePasswordVariable = "SALTERN_DATABASE_PASSWORD"
	saltPasswordVariable     = "SALTERN_SALT_PASSWORD"
	userPasswordVariable     = "SALTERN_USER_PASSWORD"
	metricsTokenVariable     = "SALTERN_METRICS_TOKEN"
	clientSecretVariable     = "SALTERN_OIDC_CLIENT_SECRET"
	secretKeyVariable        = "SALTERN_SECRET_KEY"
)

// secretVariables lists every variable that secret reads.
func secretVariables() []string {
	return []string{adminPasswordVariable, databasePasswordVariable, saltPasswordVariable, userPasswordVariable,
		metricsTokenVariable, clientSecretVariable, secretKeyVariable}
}

// secret reads the environment variable name, or the file that name_FILE names.
func secret(name string) (string, error) {
	return secretFrom(name, name+"_FILE", os.Getenv(name+"_FILE"))
}

// secretFrom reads the environment variable name, or the file at path, which the named setting gave.
func secretFrom(name, setting, path string) (string, error) {
	value := os.Getenv(name)
	if path == "" {
		return value, nil
	}
	if value != "" {
		return "", fmt.Errorf("%s and %s are both set: keep one", name, setting)
	}
	value, err := readSecretFile(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", setting, err)
	}
	return value, nil
}

// readSecretFile leaves out what editors add: a byte order mark, and line breaks before and after.
func readSecretFile(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	value := strings.Trim(string(content), "\r\n")
	switch {
	case err != nil:
		return "", err
	case value == "":
		return "", fmt.Errorf("%s is empty: put the secret in it", path)
	case strings.ContainsAny(value, "\r\n\x00"):
		return "", fmt.Errorf("%s must hold one line of text, the secret and nothing else", path)
	}
	return value, nil
}

// AfterApply, which kong calls, puts the database's password into its URL.
func (f *databaseFlags) AfterApply() error {
	password, err := secretFrom(databasePasswordVariable, "--database-password-file", f.DatabasePasswordFile)
	if err != nil || password == "" {
		return err
	}
	address, err := url.Parse(f.DatabaseURL)
	if err != nil || address.Scheme == "" || address.User.Username() == "" {
		return errors.New("a database password needs a --database-url that names a user, such as postgres://saltern@db.example.com/saltern")
	}
	if own, has := address.User.Password(); has && own != password {
		return errors.New("--database-url holds a password, and so does " + databasePasswordVariable + " or --database-password-file: keep one")
	}
	address.User = url.UserPassword(address.User.Username(), password)
	f.DatabaseURL = address.String()
	return nil
}
