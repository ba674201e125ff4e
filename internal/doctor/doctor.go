// Package doctor checks a Salt master's set-up, and says how to fix what is wrong.
//
// It changes nothing, and sends only calls that the login's permissions allow,
// because a denied call puts the master's root key on the event bus.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/salt"
)

const (
	requestTimeout = 40 * time.Second
	minionTimeout  = 10 * time.Second
	logoutTimeout  = 5 * time.Second
	noticeableSkew = 5 * time.Second
	harmfulSkew    = time.Minute
	restartSalt    = "then restart salt-master and salt-api"
)

// exam is one run of the checks against one master.
type exam struct {
	// config is the console's own. The session of master is less patient.
	config  salt.Config
	master  *salt.Master
	account salt.Account
	checks  []Check
	// working holds the clients that ran a call, and disabled those that the master turned away.
	working, disabled map[string]bool
}

// ExamineAll examines the masters at once, and yields each report as it is ready.
func ExamineAll(ctx context.Context, masters salt.Masters) iter.Seq[Report] {
	return func(yield func(Report) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		reports := make(chan Report, len(masters))
		for name, master := range masters {
			background.Go(master.Config().Logger, func() { reports <- Examine(ctx, name, master.Config()) })
		}
		for range masters {
			if !yield(<-reports) {
				return
			}
		}
	}
}

// Examine checks a master in a session of its own, so a running console's is left alone.
// config must have its defaults filled in, as salt.Master.Config does.
func Examine(ctx context.Context, name string, config salt.Config) Report {
	e := &exam{config: config, working: map[string]bool{}, disabled: map[string]bool{}}
	if err := background.Catch(func() error { e.run(ctx); return nil }); err != nil {
		config.Logger.Error("the checks of a master met a bug in Saltern", "master", name, "error", err)
		e.add(Check{Area: Areas()[0], Status: Failed, Detail: "The checks met a bug in Saltern.", Fix: "Report it, with what Saltern logged."})
	}
	for _, area := range Areas() {
		if !slices.ContainsFunc(e.checks, func(check Check) bool { return check.Area == area }) {
			e.add(Check{Area: area, Status: Skipped, Detail: "Not checked, because of a failure."})
		}
	}
	report := unchecked(name, config)
	report.CheckedAt, report.Checks = new(config.Now().UTC()), e.checks
	return report
}

func unchecked(name string, config salt.Config) Report {
	return Report{Master: name, URL: config.URL, Username: config.Username, Eauth: config.Eauth, Checks: []Check{}}
}

func (e *exam) add(check Check) {
	e.checks = append(e.checks, check)
}

func (e *exam) run(ctx context.Context) {
	quick := e.config
	quick.RequestTimeout, quick.MinionTimeout = min(quick.RequestTimeout, requestTimeout), min(quick.MinionTimeout, minionTimeout)
	quick.MaxAttempts, quick.MaxBackOff = min(quick.MaxAttempts, 2), min(quick.MaxBackOff, 2*time.Second)
	quick.JobPollInterval = min(quick.JobPollInterval, time.Second)
	var err error
	if e.master, err = salt.NewMaster(quick); err != nil {
		e.add(Check{Area: AreaTLS, Status: Failed, Detail: err.Error(), Fix: "Correct the CA file."})
		return
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), logoutTimeout)
		defer cancel()
		_ = e.master.Close(ctx) // a token that is not given back expires by itself
	}()
	if !e.checkLogin(ctx) {
		return
	}
	e.checkClock()
	if len(e.account.Perms) > 0 {
		e.checkRights()
	} else if !e.tryUnlistedRights(ctx) {
		return
	}
	if !e.checkClients(ctx) {
		return
	}
	sample, problem := e.chooseSample(ctx)
	e.checkEvents(ctx, sample)
	if len(sample) == 0 {
		e.add(problem)
		return
	}
	e.checkFormula(ctx, sample)
}

// checkLogin covers TLS too: how far the login got shows whether the connection is sound.
// The client's errors carry their own fixes.
func (e *exam) checkLogin(ctx context.Context) bool {
	var err error
	e.account, err = e.master.Login(ctx)
	failure, _ := errors.AsType[*salt.Error](err)
	switch kind := salt.KindOf(err); {
	case kind == salt.TLS || kind == salt.Unreachable:
		e.add(Check{Area: AreaTLS, Status: Failed, Detail: err.Error()})
		return false
	case kind == salt.Login && failure.Status == 0:
		e.add(Check{Area: AreaLogin, Status: Failed, Detail: err.Error(), Fix: "Put the password in its file, readable by the user that Saltern runs as."})
		return false
	}
	e.add(Check{Area: AreaTLS, Status: Passed, Detail: "salt-api is reachable and its certificate is trusted."})
	if err != nil {
		e.add(Check{Area: AreaLogin, Status: Failed, Detail: err.Error()})
		return false
	}
	e.add(Check{Area: AreaLogin, Status: Passed, Detail: "The password is accepted."})
	return true
}

func (e *exam) checkClock() {
	skew := e.account.ClockSkew.Round(time.Second)
	direction := "ahead of"
	if skew < 0 {
		direction = "behind"
	}
	check := Check{Area: AreaClock, Status: Warning,
		Detail: fmt.Sprintf("The master's clock is %s %s this host's. Job times and start-by deadlines depend on both.", skew.Abs(), direction),
		Fix:    "Keep this host, the master and the minions in time with NTP, for example:", Snippet: "timedatectl set-ntp true"}
	switch {
	case e.account.ServerTime.IsZero():
		check = Check{Area: AreaClock, Status: Warning, Detail: "salt-api's reply has no Date header, so the clocks cannot be compared.",
			Fix: "Have the proxy in front of salt-api pass that header on."}
	case skew.Abs() <= noticeableSkew:
		check = Check{Area: AreaClock, Status: Passed, Detail: fmt.Sprintf("The master's clock is within %s of this host's.", noticeableSkew)}
	case skew.Abs() > harmfulSkew:
		check.Status = Failed
	}
	e.add(check)
}
