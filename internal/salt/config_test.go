package salt

import (
	"errors"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"
)

func validConfig() Config {
	return Config{URL: "https://salt.example.com/", Username: "saltern", Password: passwordFile("unused")}
}

func TestDefaults(t *testing.T) {
	got := must(NewMaster(validConfig()))(t).Config()
	got.Password, got.Logger, got.Now = nil, nil, nil
	equal(t, got, Config{
		URL: "https://salt.example.com", Username: "saltern", Eauth: "file",
		RequestTimeout: 150 * time.Second, MinionTimeout: 120 * time.Second, JobPollInterval: 5 * time.Second,
		InitialBackOff: 5 * time.Second, MaxBackOff: 30 * time.Second, BackOffFactor: 2, MaxAttempts: 5,
		TokenRefreshMargin: time.Minute, DryRunValidity: time.Hour, DenialMemory: 5 * time.Minute, MaxReplyBytes: 128 << 20,
		Env: "base", StatusFunction: "patchreport.status", PatchState: "patch.apply", PackageStateID: "patch-apply",
		UserAgent: "Saltern", RequestLogLevel: slog.LevelDebug,
	})
}

func TestBadConfigIsRefusedWithItsCause(t *testing.T) {
	for says, change := range map[string]func(*Config){
		"https address":      func(c *Config) { c.URL = "http://salt.example.com" },
		"must not hold":      func(c *Config) { c.URL = "https://user:hunter2@salt.example.com" },
		"user name":          func(c *Config) { c.Username = "" },
		"password is":        func(c *Config) { c.Password = nil },
		"must exceed":        func(c *Config) { c.MinionTimeout = 150 * time.Second },
		"negative":           func(c *Config) { c.DryRunValidity = -time.Second },
		"attempts":           func(c *Config) { c.MaxAttempts = -1 },
		"factor":             func(c *Config) { c.BackOffFactor = math.NaN() },
		"module.function":    func(c *Config) { c.StatusFunction = "a.b,cmd.run" },
		"changes nothing":    func(c *Config) { c.StatusFunction = "pkg.upgrade" },
		"one SLS name":       func(c *Config) { c.PatchState = "patch.*" },
		"without the apply":  func(c *Config) { c.PatchState = RefreshState },
		"read the Salt CA":   func(c *Config) { c.CAFile = t.TempDir() + "/absent" },
		"no PEM certificate": func(c *Config) { c.CAFile = writeFile(t, "text") },
	} {
		config := validConfig()
		change(&config)
		if _, err := NewMaster(config); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want …%s…", err, says)
		}
	}
}

func TestReadOnlyWithholdsEveryOtherHandle(t *testing.T) {
	config := validConfig()
	equal(t, errOf(must(NewMaster(config))(t).Raw()), ErrRawDisabled)
	config.ReadOnly, config.AllowRaw = true, true
	m := must(NewMaster(config))(t)
	config.ReadOnly = false
	for _, err := range []error{errOf(m.Keys()), errOf(m.Scan()), errOf(m.Apply()), errOf(m.Kill()), errOf(m.Raw())} {
		if !errors.Is(err, ErrReadOnly) || MayHaveReached(err) {
			t.Errorf("got %v, want ErrReadOnly", err)
		}
	}
}

func TestBackOffDoublesToItsCapWithJitter(t *testing.T) {
	config := Config{}.withDefaults()
	for attempt, full := range map[int]time.Duration{1: 5 * time.Second, 2: 10 * time.Second, 3: 20 * time.Second, 4: 30 * time.Second, 5000: 30 * time.Second} {
		seen := map[time.Duration]bool{}
		for range 50 {
			pause := config.backOff(attempt)
			if seen[pause] = true; pause > full || pause < full*3/4 {
				t.Fatalf("attempt %d pauses %s, want about %s", attempt, pause, full)
			}
		}
		if len(seen) == 1 {
			t.Errorf("attempt %d has no jitter", attempt)
		}
	}
}

func TestJobIDsDifferWhileTheClockStandsStill(t *testing.T) {
	now := time.Date(2026, 1, 2, 4, 4, 5, 0, time.FixedZone("", 3600))
	seen := map[string]bool{}
	for range 20000 {
		jid := NewJID(now)
		if seen[jid] || !isNewJID(jid) || !strings.HasPrefix(jid, "20260102030405") {
			t.Fatalf("bad or repeated jid %s", jid)
		}
		seen[jid] = true
	}
}
