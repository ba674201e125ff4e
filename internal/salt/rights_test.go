package salt

import (
	"os"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

func permsOf(t *testing.T, eauth, username string, config Config) []any {
	t.Helper()
	var master struct {
		ExternalAuth map[string]map[string]any `yaml:"external_auth"`
	}
	if err := yaml.Unmarshal([]byte(ExternalAuth(eauth, username, config)), &master); err != nil {
		t.Fatal(err)
	}
	perms, _ := master.ExternalAuth[eauth][username].([]any)
	return perms
}

func TestExternalAuthGrantsWhatIsRequiredAndNoMore(t *testing.T) {
	custom := Config{StatusFunction: "site.status", PatchState: "site.updates"}
	for _, c := range []struct {
		config           Config
		granted, missing []Right
	}{
		{
			Config{AllowRaw: true},
			[]Right{onState("patch.apply", ""), onState(SetupState, ""), onState(RefreshState, ""), onRunner("jobs.list_job", "")},
			[]Right{onMinions("cmd.run", ""), onMinions("test.ping2", ""), onState("patch.apply,other", ""), onState("patchXapply", ""), onWheel("key.accept", ""), onRunner("test.ping", "")},
		},
		{custom, []Right{onState("site.updates", ""), onMinions("site.status", "")}, []Right{onState("patch.apply", "")}},
		{Config{ReadOnly: true}, []Right{onWheel("key.list_all", "")}, []Right{onState(SetupState, ""), onWheel("key.delete_dict", ""), onMinions("saltutil.kill_job", "")}},
	} {
		for _, username := range []string{"saltern", "1001", "no", `o'brien: "x"`} {
			perms := permsOf(t, "ldap", username, c.config)
			for _, right := range slices.Concat(RequiredRights(c.config), c.granted, c.missing) {
				if right.GrantedBy(perms) == slices.Contains(c.missing, right) {
					t.Errorf("%s: wrong about %s", username, right.Name())
				}
			}
		}
	}
}

func TestGrantedByFollowsSaltsForms(t *testing.T) {
	ping, lookup, apply := onMinions("test.ping", ""), onRunner("jobs.list_job", ""), onState("patch.apply", "")
	for _, c := range []struct {
		entry any
		want  []Right
	}{
		{".*", []Right{ping, apply}},
		{"test.", []Right{ping}},
		{"ping", nil},
		{"@jobs", []Right{lookup}},
		{"@runners", []Right{lookup}},
		{"@wheel", nil},
		{"(?=x)", nil},
		{map[string]any{"web*": "state.*"}, []Right{apply}},
		{map[string]any{"@jobs": []any{"list_job"}}, []Right{lookup}},
		{map[string]any{"@runner": []any{".*"}}, []Right{lookup}},
		{map[string]any{"*": []any{map[string]any{"state.apply": map[string]any{"args": []any{"nginx"}}}}}, nil},
	} {
		for _, right := range []Right{ping, lookup, apply} {
			if right.GrantedBy([]any{c.entry}) != slices.Contains(c.want, right) {
				t.Errorf("%v: wrong about %s", c.entry, right.Name())
			}
		}
	}
}

func TestTheManualNamesEveryRight(t *testing.T) {
	manual := string(must(os.ReadFile("../../docs/safety.md"))(t))
	for _, right := range RequiredRights(Config{}) {
		for _, name := range []string{right.Function, right.State} {
			if name != "" && !strings.Contains(manual, "`"+name+"`") {
				t.Errorf("docs/safety.md does not mention `%s`", name)
			}
		}
	}
}
