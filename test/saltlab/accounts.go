package saltlab

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v4"
)

// The account and backends that an ACL in [Options] is written for.
const (
	Username    = "saltern"
	Eauth       = "file"
	SecondEauth = "sharedsecret"
)

// adminName is the lab's own account, so that its checks need nothing from the ACL under test.
const adminName = "saltlab-admin"

// accountConfig writes the password file and returns the ACL, completed, as master settings.
func (l *Lab) accountConfig(t TB, acl string) map[string]any {
	t.Helper()
	everything := []string{".*", "@runner", "@wheel", "@jobs"}
	config := map[string]any{}
	accounts := map[string]any{Username: everything}
	if acl != "" {
		must(t, yaml.Unmarshal([]byte(acl), &config))
		backends, _ := config["external_auth"].(map[string]any)
		accounts, _ = backends[Eauth].(map[string]any)
		if len(accounts) == 0 || len(backends) != 1 {
			t.Fatalf("saltlab: the ACL must have accounts under external_auth:%s and no other backend", Eauth)
		}
	}
	maps.DeleteFunc(accounts, func(name string, _ any) bool { return strings.HasPrefix(name, "^") })
	second := maps.Clone(accounts)
	accounts[adminName] = everything

	var passwords strings.Builder
	for name := range accounts {
		fmt.Fprintf(&passwords, "%s:%s\n", name, l.Password)
	}
	passwordFile := filepath.Join(l.ConfigDir, "api-users")
	writeFile(t, passwordFile, passwords.String())
	accounts["^filename"] = passwordFile
	config["external_auth"] = map[string]any{Eauth: accounts, SecondEauth: second}
	config["sharedsecret"] = l.Password
	return config
}

// Call sends one lowstate with every right, whatever the ACL says, and returns
// its entry in the reply's "return" list.
func (l *Lab) Call(t TB, lowstate map[string]any) json.RawMessage {
	t.Helper()
	result, err := l.post("/run", l.asAdmin(lowstate))
	must(t, err)
	return result
}

func (l *Lab) asAdmin(lowstate map[string]any) map[string]any {
	body := map[string]any{"username": adminName, "password": l.Password, "eauth": Eauth}
	maps.Copy(body, lowstate)
	return body
}

func (l *Lab) post(path string, body map[string]any) (json.RawMessage, error) {
	encoded, err := json.Marshal([]any{body})
	if err != nil {
		return nil, err
	}
	response, err := l.client.Post(l.URL+path, "application/json", bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	var reply struct{ Return []json.RawMessage }
	if response.StatusCode != http.StatusOK || json.Unmarshal(text, &reply) != nil || len(reply.Return) != 1 {
		return nil, fmt.Errorf("POST %s: %s: %.500s", path, response.Status, text)
	}
	return reply.Return[0], nil
}
