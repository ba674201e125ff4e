package salt

import (
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"
)

// denials keeps denied calls from being repeated, because each denied publish
// puts the master's root key on the event bus. Entries expire, so a corrected
// ACL takes effect without a restart.
type denials struct {
	config Config

	mu      sync.Mutex
	expires map[denial]time.Time
}

// denial has no target when the right is missing for every minion.
type denial struct{ line, client, target string }

func newDenials(config Config) *denials {
	return &denials{config: config, expires: map[denial]time.Time{}}
}

// record remembers a denial and returns its error.
func (d *denials) record(p permit, account Account) error {
	key := denial{line: p.right.Line(), client: string(p.right.Client)}
	if p.right.GrantedBy(account.Perms) {
		// The ACL names the function, so it is these minions that are out of bounds.
		key.target = p.target
	}
	now := d.config.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.expires, func(_ denial, expiry time.Time) bool { return !now.Before(expiry) })
	d.expires[key] = now.Add(d.config.DenialMemory)
	return d.explain(p.right)
}

// recall returns the error of a remembered denial, or nil.
func (d *denials) recall(p permit) error {
	now := d.config.Now()
	line := p.right.Line()
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, target := range []string{"", p.target} {
		if now.Before(d.expires[denial{line, string(p.right.Client), target}]) {
			return d.explain(p.right)
		}
	}
	return nil
}

func (d *denials) forget() {
	d.mu.Lock()
	defer d.mu.Unlock()
	clear(d.expires)
}

func (d *denials) explain(right Right) error {
	return &Error{Kind: ACLDenied, Status: http.StatusUnauthorized, Right: &right, Message: fmt.Sprintf(
		"The master does not let %q run %s. In its external_auth, add this line under '%s' for that user, then restart salt-master: %s",
		d.config.Username, right.Name(), right.Section(), right.Line())}
}
