package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/saltern/saltern/internal/audit"
)

type auditCommand struct {
	Verify auditVerifyCommand `cmd:"" help:"Check the audit log's hash chain and print its head. Fails if the log was altered."`
}

type auditVerifyCommand struct {
	Head *string `placeholder:"HASH" help:"A head that an earlier run printed. The chain must still hold it, which exposes a cut tail."`
	consoleFlags
}

func (c auditVerifyCommand) Run(ctx context.Context, out io.Writer) error {
	var earlier string
	if c.Head != nil {
		// A script whose saved head went missing must not pass as if it had been checked.
		if earlier = strings.TrimSpace(*c.Head); earlier == "" {
			return errors.New("--head is empty: give an earlier head, or leave the flag out")
		}
	}
	db, closeDatabase, err := c.openExisting(ctx)
	if err != nil {
		return err
	}
	defer closeDatabase()
	report, err := audit.Verify(ctx, db, earlier)
	if err != nil {
		return err
	}
	if report.Intact() {
		_, err = fmt.Fprintf(out, "%s\nHead: %s\n", report.Verdict(), report.Head)
		return err
	}
	var listing strings.Builder
	for _, problem := range report.Problems {
		listing.WriteString(problem.Message + "\n")
	}
	if unlisted := report.ProblemCount - len(report.Problems); unlisted > 0 {
		fmt.Fprintf(&listing, "… and %d more.\n", unlisted)
	}
	_, err = fmt.Fprintf(out, "%sHead of the altered chain: %s\n", listing.String(), report.Head)
	return errors.Join(errors.New(report.Verdict()), err)
}
