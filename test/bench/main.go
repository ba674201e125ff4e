// Command bench measures a real `saltern serve` on a simulated estate, and prints Markdown.
// docs/performance.md describes the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/alecthomas/kong"
)

type options struct {
	Minions []int    `default:"10000" help:"The estates' sizes. Each master has up to 10,000 minions."`
	Parts   []string `default:"pages,weights,exports,master,load" enum:"none,pages,weights,exports,master,day,load,rollout" help:"What to measure besides ingest: ${enum}."`
	History int      `default:"365" placeholder:"DAYS" help:"How much compliance history to invent. 0 is none."`
	Years   int      `placeholder:"N" help:"Instead, compare a console that has run weekly rollouts for a month with one that has for N years."`
	Data    string   `type:"path" placeholder:"DIR" help:"Keep each size's database in a folder under DIR, and reuse one that is there."`
	Saltern string   `type:"path" default:"bin/saltern" help:"The binary to measure."`
	Listen  string   `default:"127.0.0.1:0" help:"The console's address."`
	Serve   bool     `help:"Keep serving the last estate until interrupted."`
	Dump    bool     `help:"Only print the first estate, one minion a line, as JSON."`
}

func main() {
	var o options
	kong.Parse(&o, kong.Description("Measures Saltern on a simulated estate."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (o options) run(ctx context.Context) (err error) {
	if slices.Min(o.Minions) < smallestEstate {
		return fmt.Errorf("--minions must be at least %d", smallestEstate)
	}
	if o.Dump {
		return dumpEstate(os.Stdout, o.Minions[0])
	}
	if o.Data == "" {
		if o.Data, err = os.MkdirTemp("", "saltern-bench"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(o.Data)) }()
	}
	if o.Years > 0 {
		return o.compareAges(ctx)
	}
	results := &report{sizes: o.Minions, unit: "minions"}
	defer results.print(os.Stdout)
	for i, size := range o.Minions {
		if err := o.measure(ctx, size, results, i == len(o.Minions)-1); err != nil {
			return fmt.Errorf("%d minions: %w", size, err)
		}
	}
	return results.failures
}

// bench is one estate, and the console that watches it.
type bench struct {
	// column is where its figures go. days is how much history it has.
	size, column, days int
	estate             *estate
	server             *server
	results            *report
	// The admin sees everything, and the scoped user a quarter of it.
	admin, scoped *client
}

// step is a part of a run.
type step func(context.Context) error

func (o options) measure(ctx context.Context, size int, results *report, last bool) (err error) {
	b, dir := &bench{size: size, column: size, days: o.History, results: results}, filepath.Join(o.Data, strconv.Itoa(size))
	log.Printf("building %d minions", size)
	if b.estate, err = startEstate(size, dir); err != nil {
		return err
	}
	defer b.estate.close()
	// This file tells a database that was filled to the end.
	filled := filepath.Join(dir, "filled")
	if _, err := os.Stat(filled); err != nil {
		if err := o.serve(ctx, b, dir, nil, b.firstFill, b.signIn, b.weigh("After the first fill")); err != nil {
			return err
		}
		if err := os.WriteFile(filled, nil, 0o600); err != nil {
			return err
		}
	}
	if o.History > 0 {
		if err := addHistory(ctx, dir, o.History); err != nil {
			return err
		}
	}
	steps := []step{b.restart, b.signIn, b.pollAll, b.weigh("When measured"), b.advisories(dir)}
	for _, part := range []struct {
		name string
		run  step
	}{{"pages", b.pages}, {"weights", b.weights}, {"exports", b.exports}, {"day", b.day}, {"master", b.master}, {"load", b.load}, {"rollout", b.rollout}} {
		// A master's load does not depend on how many others there are.
		if slices.Contains(o.Parts, part.name) && (part.name != "master" || size == o.Minions[0]) {
			steps = append(steps, func(ctx context.Context) error {
				results.fail(part.run(ctx))
				return ctx.Err()
			})
		}
	}
	if last && o.Serve {
		steps = append(steps, func(ctx context.Context) error {
			log.Printf("serving at %s: sign in as admin or %s with the password %s", b.server.url, scopedUser, password)
			<-ctx.Done()
			return nil
		})
	}
	return o.serve(ctx, b, dir, feedFlags(dir), steps...)
}

// serve runs a console for as long as the steps take.
func (o options) serve(ctx context.Context, b *bench, dir string, flags []string, steps ...step) (err error) {
	if b.server, err = startServer(ctx, o.Saltern, o.Listen, dir, flags); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.server.stop()) }()
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) note(section, row string, value float64) {
	b.results.add(section, row, b.column, value)
}
