package callformat_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/callformat"
)

func TestSecretsAreToldByTheirLook(t *testing.T) {
	t.Parallel()
	// The samples are put together here, so that no scanner takes them for real.
	begin, end, filler := "-----BEGIN OPENSSH PRIVATE"+" KEY-----", "-----END OPENSSH PRIVATE"+" KEY-----", strings.Repeat("x7", 12)
	for text, want := range map[string]string{
		"before\n" + begin + "\nb3Blbn\n" + end + "\nafter":  "before\n*\nafter",
		"+" + begin + "\n+b3Blbn":                            "+*",
		"root:$y$j9T$" + filler + "$abc:19000:0:::\nbin:*:1": "root:*:19000:0:::\nbin:*:1",
		"ann:$6$rounds=5000$" + filler + ":1":                "ann:*:1",
		"git clone https://ci:p@ss@git.example/x.git /srv":   "git clone https://ci:*@git.example/x.git /srv",
		"redis://:hunter2@cache:6379":                        "redis://:*@cache:6379",
		"backup --password hunter2 --all":                    "backup --password * --all",
		"register --db-Password 'two words' now":             "register --db-Password * now",
		"mysqldump -u root -phunter2 shop":                   "mysqldump -u root -p* shop",
		"sshpass -p hunter2 ssh db":                          "sshpass -p * ssh db",
		"curl -s -u ci:hunter2 https://ci.example":           "curl -s -u ci:* https://ci.example",
		"Bearer " + filler:                                   "Bearer *",
		"use ghp_" + filler + " or glpat-" + filler:          "use * or *",
	} {
		want = strings.Replace(strings.ReplaceAll(want, "*", callformat.RedactedText), "bin:"+callformat.RedactedText, "bin:*", 1)
		if got := callformat.MaskSecrets(text); got != want || callformat.MaskSecrets(got) != got {
			t.Errorf("%q is masked as %q, want %q, and no more the second time", text, got, want)
		}
	}
	for _, text := range []string{
		"-----BEGIN PUBLIC KEY-----\nMIIB\n-----END PUBLIC KEY-----", "https://mirror.example:8443/debian/pool/a@b", "ssh://git@git.example/x.git",
		"apt-get install --only-upgrade passwd base-passwd libsecret-1-0", "mysql --password --host db", "mkdir -p /var/lib/mysql", "echo $1$2",
	} {
		if got := callformat.MaskSecrets(text); got != text {
			t.Errorf("%q holds no secret, and is masked as %q", text, got)
		}
	}
}

func TestGrainsKeepEverythingButTheirSecrets(t *testing.T) {
	t.Parallel()
	var grains map[string]any
	if err := json.Unmarshal([]byte(`{"os": "Debian", "roles": ["token", "web"], "db_password": "hunter2", "has_password": true,
		"app": {"API_KEY": 12345, "port": 80, "dsn": "postgres://app:hunter2@db/app"}, "secrets": {"smtp": ["hunter2"]},
		"kernelparams": [["root", "/dev/vda"], ["rd.iscsi.password", "hunter2"], ["quiet", null]]}`), &grains); err != nil {
		t.Fatal(err)
	}
	got, _ := json.Marshal(callformat.RedactGrains(grains))
	want := strings.ReplaceAll(`{"app":{"API_KEY":"*","dsn":"postgres://app:*@db/app","port":80},"db_password":"*","has_password":true,`+
		`"kernelparams":[["root","/dev/vda"],["rd.iscsi.password","*"],["quiet",null]],"os":"Debian","roles":["token","web"],"secrets":{"smtp":"*"}}`, "*", callformat.RedactedText)
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestATargetKeepsNoPillarValueAndNoSecretGrain(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"pillar", "db:password:hunter2", "db:[REDACTED]"},
		{"pillar_pcre", "db:hunter.*", "db:[REDACTED]"},
		{"compound", "G@os:Debian and ( I@db:hunter2 or J|@db|hunter2 )", "G@os:Debian and ( I@db:[REDACTED] or J|@db:[REDACTED] )"},
		{"compound", "G@db_password:hunter2 and web*", "G@db_password:[REDACTED] and web*"},
		{"grain", "app:token:hunter2", "app:token:[REDACTED]"},
		{"grain", "os:Debian", "os:Debian"},
	} {
		if got := (callformat.Target{Type: c[0], Expression: c[1]}).Redacted().Expression; got != c[2] {
			t.Errorf("%s is stored as %s, want %s", c[1], got, c[2])
		}
	}
}
