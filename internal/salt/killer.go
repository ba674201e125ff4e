package salt

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/saltern/saltern/internal/callformat"
)

// Killer kills running jobs. Killing a package run can leave dpkg or rpm half done.
type Killer struct{ handle *handle }

// Kill sends SIGKILL to jid on the listed minions. Value is false where it was not running.
func (k *Killer) Kill(ctx context.Context, ids []string, jid string) (Results[bool], error) {
	call := callformat.Call{Function: "saltutil.kill_job", Args: []any{jid}}
	return ask(ctx, k.handle, ids, call, quickTimeout, func(raw json.RawMessage) (bool, *Failure) {
		text, isText := decodeString(raw)
		switch {
		case isText && strings.HasPrefix(text, "Signal "):
			return true, nil
		case isText && (text == "" || strings.Contains(text, "was not running")):
			return false, nil
		}
		return false, cmp.Or(errorValue(raw), wrongShape("it does not say whether the job was killed"))
	})
}
