package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/postgres"
)

type userCommand struct {
	List   userListCommand   `cmd:"" help:"List the accounts."`
	Create userCreateCommand `cmd:"" help:"Create a local account with a temporary password."`
	Reset  userResetCommand  `cmd:"" help:"Give a local account a temporary password, enable it and lift its throttling."`

	ResetSecondFactor userResetFactorCommand `cmd:"" help:"Take away the second factor of a local account that has lost it."`
}

func (f consoleFlags) withAccounts(ctx context.Context, work func(*account.Service) error) error {
	key, err := f.existingKey()
	if err != nil {
		return err
	}
	db, closeDatabase, err := f.openExisting(ctx)
	if err != nil {
		return err
	}
	defer closeDatabase()
	return work(account.NewService(db, audit.NewLog(db, time.Now, nil), time.Now, nil, account.Options{Key: key}))
}

// withPassword gives set the password from the environment, or else a generated one, which it prints.
func (f consoleFlags) withPassword(ctx context.Context, out io.Writer, username string, set func(accounts *account.Service, password string) error) error {
	chosen, err := secret(userPasswordVariable)
	if err != nil {
		return err
	}
	password := cmp.Or(chosen, account.GeneratePassword())
	var user account.User
	if err := f.withAccounts(ctx, func(accounts *account.Service) (err error) {
		if err = set(accounts, password); err == nil {
			user, err = accounts.User(ctx, accounts.CommandLine(), username)
		}
		return err
	}); err != nil {
		return err
	}
	if chosen != "" {
		password = "from " + userPasswordVariable
	}
	var factor string
	if user.Factor != account.FactorOff {
		factor = "The second factor is still asked for. If it is lost too, run: saltern user reset-second-factor " + user.Username + "\n"
	}
	_, err = fmt.Fprintf(out, "Sign in as %s with the password %s\nIt must be changed at the first sign-in.\n%s", user.Username, password, factor)
	return err
}

type userListCommand struct {
	consoleFlags
}

func (c userListCommand) Run(ctx context.Context, out io.Writer) error {
	return c.withAccounts(ctx, func(accounts *account.Service) error {
		users, err := accounts.Users(ctx, accounts.CommandLine(), "", postgres.Page{})
		if err != nil {
			return err
		}
		rows := []string{"USERNAME\tSIGN-IN\tSTATUS\tROLES\tSECOND-FACTOR"}
		for _, user := range users {
			status := "enabled"
			if user.Disabled {
				status = "disabled"
			}
			rows = append(rows, strings.Join([]string{user.Username, cmp.Or(user.Issuer, "password"), status, strings.Join(user.Roles, ", "), string(user.Factor)}, "\t"))
		}
		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		_, err = fmt.Fprintln(table, strings.Join(rows, "\n"))
		return cmp.Or(err, table.Flush())
	})
}

type userCreateCommand struct {
	Username string   `arg:"" help:"The password is generated, or read from SALTERN_USER_PASSWORD."`
	Role     []string `required:"" env:"-" help:"A role to give, such as admin."`
	consoleFlags
}

func (c userCreateCommand) Run(ctx context.Context, out io.Writer) error {
	return c.withPassword(ctx, out, c.Username, func(accounts *account.Service, password string) error {
		_, err := accounts.CreateUser(ctx, accounts.CommandLine(), account.LocalUser{Username: c.Username, Password: password, Roles: c.Role})
		return err
	})
}

type userResetCommand struct {
	Username  string `arg:"" help:"The password is generated, or read from SALTERN_USER_PASSWORD."`
	MakeAdmin bool   `env:"-" help:"Also give the account the admin role."`
	consoleFlags
}

func (c userResetCommand) Run(ctx context.Context, out io.Writer) error {
	return c.withPassword(ctx, out, c.Username, func(accounts *account.Service, password string) error {
		return accounts.Recover(ctx, c.Username, password, c.MakeAdmin)
	})
}

type userResetFactorCommand struct {
	Username string `arg:"" help:"Its password and API tokens stay as they are."`
	consoleFlags
}

func (c userResetFactorCommand) Run(ctx context.Context, out io.Writer) error {
	if err := c.withAccounts(ctx, func(accounts *account.Service) error {
		return accounts.ResetFactor(ctx, accounts.CommandLine(), c.Username)
	}); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "%s now signs in with the password alone, and can set up a new second factor.\n", strings.TrimSpace(c.Username))
	return err
}
