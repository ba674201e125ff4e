package callformat_test

import (
	"encoding/json"
	"testing"

	"github.com/saltern/saltern/internal/callformat"
)

func TestReturnsAreRedacted(t *testing.T) {
	for _, c := range []struct{ call, value, want string }{
		{"salt a cmd.run env", `"A=1\nDB_PASSWORD=x y\nB=2"`, `"A=1\nDB_PASSWORD=[REDACTED]\nB=2"`},
		{"salt a grains.items", `{"api_key":"x","os":"Debian","token":true}`, `{"api_key":"[REDACTED]","os":"Debian","token":true}`},
		{"salt a saltutil.running", `[{"arg":[{"pillar":{"a":1}}]}]`, `[{"arg":[{"pillar":{"a":"[REDACTED]"}}]}]`},
		{"salt a pkg.list_pkgs", `{"passwd":"1:4.13"}`, `{"passwd":"1:4.13"}`},
		{"salt a user.list_users", `["passwd","perl"]`, `["passwd","perl"]`},
		{"salt a state.apply", `{"pkg_|-passwd_|-passwd_|-latest":{"changes":{"passwd":"2"}}}`, `{"pkg_|-passwd_|-passwd_|-latest":{"changes":{"passwd":"2"}}}`},
		{`salt a state.apply 'pillar={"db": "hunter22", "role": "web"}'`, `{"cmd_|-x_|-in hunter22_|-run":"web hunter22"}`, `{"cmd_|-x_|-in [REDACTED]_|-run":"web [REDACTED]"}`},
		{`salt a state.apply 'pillar={"saltern": {"plan": ["openssl"]}}'`, `"openssl"`, `"openssl"`},
		{"salt a cmd.run 'login --password=hunter22 -v'", `"bad login hunter22"`, `"bad login [REDACTED]"`},
	} {
		parsed, err := callformat.Parse(c.call, callformat.CLI)
		var value any
		if err != nil || json.Unmarshal([]byte(c.value), &value) != nil {
			t.Fatalf("%s: %v", c.call, err)
		}
		if got, err := json.Marshal(parsed.Calls[0].Redactor().Value(value)); err != nil || string(got) != c.want {
			t.Errorf("%s: got %s, want %s", c.call, got, c.want)
		}
	}
}
