// Command saltern is a web patching console for Linux fleets run by Salt.
package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"
)

type commands struct {
	Serve   serveCommand   `cmd:"" help:"Run the console against your Salt master."`
	Demo    demoCommand    `cmd:"" help:"Run the console against a simulated fleet."`
	Doctor  doctorCommand  `cmd:"" help:"Check the connection to Salt, and say how to fix what is wrong."`
	Call    callCommand    `cmd:"" help:"Work with Salt calls offline."`
	User    userCommand    `cmd:"" help:"Recover or create a local account."`
	Audit   auditCommand   `cmd:"" help:"Work with the audit log."`
	Formula formulaCommand `cmd:"" help:"Write the Salt formula and the external_auth block to a folder."`

	Backup       backupCommand       `cmd:"" help:"Write the database to a file, whether or not the console is running."`
	Restore      restoreCommand      `cmd:"" help:"Restore a backup, with its rollouts paused."`
	AfterRestore afterRestoreCommand `cmd:"" help:"Pause the rollouts of a database that you restored with your own tools."`
}

func main() {
	// Most of the heap is indexes and Salt's replies, which are cheap to scan, so collecting early costs little.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	command := kong.Parse(&commands{},
		kong.Name("saltern"),
		kong.Description("A web patching console for Linux fleets run by Salt."),
		kong.DefaultEnvars("SALTERN"),
		kong.Configuration(loadConfigFile),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.BindTo(os.Stdout, (*io.Writer)(nil)),
	)
	command.FatalIfErrorf(command.Run())
}
