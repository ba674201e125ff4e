package saltsim_test

import (
	"bufio"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/saltsim"
)

// nextEvent returns the tag and data of the next event, or an empty tag at the end.
func nextEvent(t *testing.T, lines *bufio.Scanner) (string, object) {
	t.Helper()
	for lines.Scan() {
		if text, found := strings.CutPrefix(lines.Text(), "data: "); found {
			event := unmarshal(t, text)
			return at(event, "tag").(string), at(event, "data").(object)
		}
	}
	return "", nil
}

// eventForm is a tag without its jid and minion, and the event's field names.
func eventForm(tag string, data object) string {
	tag = strings.NewReplacer("web01", "ID", "old01", "ID").Replace(jidPattern.ReplaceAllString(tag, "JID"))
	return tag + " " + strings.Join(slices.Sorted(maps.Keys(data)), ",")
}

func TestEventsHaveTheRecordedFormsAndLeakSecrets(t *testing.T) {
	t.Parallel()
	stream, err := os.ReadFile("testdata/events-stream.txt")
	if err != nil {
		t.Fatal(err)
	}
	var recorded []string
	lines := bufio.NewScanner(strings.NewReader(string(stream)))
	for tag, data := nextEvent(t, lines); tag != ""; tag, data = nextEvent(t, lines) {
		recorded = append(recorded, eventForm(tag, data))
	}

	a := startRecordedMaster(t)
	response, err := a.client.Get(a.URL() + "/events?token=" + a.login("noperms", "PASSWORD"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	a.Update("old01", func(n *saltsim.Minion) { n.Key, n.Behaviour = saltsim.Pending, saltsim.Healthy })
	a.run(object{"client": "wheel", "fun": "key.accept_dict", "match": object{"minions_pre": []string{"old01"}}})
	a.run(object{"client": "local_async", "tgt": "web01", "fun": "state.apply", "arg": "patch.apply", "metadata": object{"run": "r-9"}})
	a.ok("GET", "/jobs/20200101000000000000", nil)
	a.token = a.login("pingonly", "PASSWORD")
	_, _, _ = a.post(lowstate("local_async", "web01", "cmd.run", nil, "true"))

	lines = bufio.NewScanner(response.Body)
	seen := 0
	for tag, data := nextEvent(t, lines); ; tag, data = nextEvent(t, lines) {
		if form := eventForm(tag, data); !slices.Contains(recorded, form) {
			t.Fatalf("no recorded event has the form %q", form)
		}
		if seen++; tag == "salt/job/error" {
			same(t, []any{seen, data["key"], at(data, "kwargs", "token")}, `[14,"`+saltsim.RootKey+`","`+a.token+`"]`)
			break
		}
	}
	a.ExpireTokens()
	a.Emit("salt/presence/present", object{"present": []string{}})
	if tag, _ := nextEvent(t, lines); tag != "" {
		t.Errorf("got %s after the token expired", tag)
	}
}
