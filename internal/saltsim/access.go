package saltsim

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

// Account is a login. An empty Eauth is the main account's.
type Account struct {
	Username, Password, Eauth string
	// Perms is the account's external_auth entry as YAML would decode it:
	// strings, []any and map[string]any. Empty means no rights.
	Perms []any
}

// AllPerms is the external_auth entry that allows everything.
func AllPerms() []any { return []any{".*", "@runner", "@wheel", "@jobs"} }

type session struct {
	token   string
	account *Account
	expires time.Time
}

// SetPerms replaces the main account's rights, also in its open sessions.
func (m *Master) SetPerms(perms []any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accounts[0].Perms = perms
}

// SetPassword changes the main account's password. Open sessions go on.
func (m *Master) SetPassword(password string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accounts[0].Password = password
}

func (m *Master) configureAccess() error {
	var config struct {
		Clients      []string                  `yaml:"netapi_enable_clients"`
		ExternalAuth map[string]map[string]any `yaml:"external_auth"`
	}
	if m.options.MasterConfig != "" {
		if err := yaml.Unmarshal([]byte(m.options.MasterConfig), &config); err != nil {
			return fmt.Errorf("read the simulated master's configuration: %w", err)
		}
	}
	if config.Clients != nil {
		m.options.Clients = config.Clients
	}
	main := Account{Username: m.options.Username, Password: m.options.Password, Perms: m.options.Perms}
	if main.Perms == nil {
		main.Perms = AllPerms()
	}
	m.accounts = append([]Account{main}, m.options.Accounts...)
	for i := range m.accounts {
		account := &m.accounts[i]
		account.Eauth = cmp.Or(account.Eauth, m.options.Eauth)
		if config.ExternalAuth != nil {
			account.Perms, _ = config.ExternalAuth[account.Eauth][account.Username].([]any)
		}
	}
	return nil
}

func (m *Master) login(r *request) reply {
	m.awaitMaster()
	var credentials object
	if len(r.lowstates) > 0 {
		credentials = r.lowstates[0]
	}
	i := slices.IndexFunc(m.accounts, func(a Account) bool {
		return credentials["username"] == a.Username && credentials["password"] == a.Password && credentials["eauth"] == a.Eauth
	})
	if i < 0 {
		return page(http.StatusUnauthorized, "Could not authenticate using provided credentials")
	}
	secret := make([]byte, 20)
	_, _ = rand.Read(secret)
	now := m.now()
	lifetime := time.Duration(number(credentials["token_expire"], m.options.TokenLifetime.Seconds()) * float64(time.Second))
	s := &session{token: hex.EncodeToString(secret), account: &m.accounts[i], expires: now.Add(lifetime)}
	m.sessions[s.token] = s
	m.stats.Logins++
	var perms any = s.account.Perms
	if len(s.account.Perms) == 0 || m.options.UnlistedPerms {
		perms = object{}
	}
	answer := returned(object{
		"token": s.token, "start": float64(now.UnixMicro()) / 1e6, "expire": float64(s.expires.UnixMicro()) / 1e6,
		"user": s.account.Username, "eauth": s.account.Eauth, "perms": perms,
	})
	answer.header = http.Header{"X-Auth-Token": {s.token}, "Set-Cookie": {"session_id=" + s.token + "; Max-Age=36000; Path=/"}}
	return answer
}

func (m *Master) expired(s *session) bool { return !m.now().Before(s.expires) }

// mayPublish applies external_auth to a call on minions. It sees the arguments
// as published, so "k=v" is still positional.
func (m *Master) mayPublish(perms []any, function string, published []any, ids []string) bool {
	if function == "saltutil.find_job" && len(perms) > 0 {
		return true
	}
	call := Call{Function: function, Args: published}
	if n := len(published); n > 0 {
		if keywords, ok := published[n-1].(object); ok && keywords["__kwarg__"] == true {
			call.Args, call.Kwargs = published[:n-1], keywords
		}
	}
	// Several entries may each cover a part of the target.
	var scopes []matcher
	for _, perm := range perms {
		switch rule := perm.(type) {
		case string:
			if prefixRegexp(rule)(function) {
				return true
			}
		case object:
			for target, functions := range rule {
				if len(rule) == 1 && !strings.HasPrefix(target, "@") && allowsCall(functions, call) {
					scopes = append(scopes, newMatcher(target, "compound"))
				}
			}
		}
	}
	return len(scopes) > 0 && !slices.ContainsFunc(ids, func(id string) bool {
		return !slices.ContainsFunc(scopes, func(covers matcher) bool { return covers(&m.hosts[id].Minion) })
	})
}

// mayRun applies external_auth to a call of the client "runner" or "wheel".
func mayRun(perms []any, client string, call Call) bool {
	module, name, _ := strings.Cut(call.Function, ".")
	short := call
	short.Function = name
	return slices.ContainsFunc(perms, func(perm any) bool {
		switch rule := perm.(type) {
		case string:
			return rule == "@"+client || rule == "@"+client+"s" || rule == "@"+module
		case object:
			return len(rule) == 1 &&
				(allowsCall(rule["@"+client], call) || allowsCall(rule["@"+client+"s"], call) || allowsCall(rule["@"+module], short))
		}
		return false
	})
}

func allowsCall(rules any, call Call) bool {
	switch rule := rules.(type) {
	case []any:
		return slices.ContainsFunc(rule, func(one any) bool { return allowsCall(one, call) })
	case string:
		return prefixRegexp(rule)(call.Function)
	case object:
		for pattern, conditions := range rule {
			if len(rule) == 1 && prefixRegexp(pattern)(call.Function) && allowsArguments(conditions, call) {
				return true
			}
		}
	}
	return false
}

// allowsArguments checks only the arguments that a condition names. Any others pass.
func allowsArguments(conditions any, call Call) bool {
	if alternatives, ok := conditions.([]any); ok {
		return slices.ContainsFunc(alternatives, func(one any) bool { return allowsArguments(one, call) })
	}
	condition, ok := conditions.(object)
	if !ok {
		return false
	}
	positional, _ := condition["args"].([]any)
	for i, pattern := range positional {
		if i >= len(call.Args) || !prefixRegexp(text(pattern))(text(call.Args[i])) {
			return false
		}
	}
	keywords, _ := condition["kwargs"].(object)
	for name, pattern := range keywords {
		if value, given := call.Kwargs[name]; !given || !prefixRegexp(text(pattern))(text(value)) {
			return false
		}
	}
	return true
}
