package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/saltern/saltern/internal/doctor"
)

type doctorCommand struct {
	Config   kong.ConfigFlag `placeholder:"FILE" help:"The config file that serve uses."`
	LogLevel slog.Level      `default:"info" help:"debug, info, warn or error."`
	Salt     saltFlags       `embed:"" group:"Salt"`
}

func (c doctorCommand) Run(ctx context.Context, out io.Writer) error {
	masters, err := c.Salt.masters(newLogger(c.LogLevel))
	if err != nil {
		return err
	}
	var reports []doctor.Report
	for report := range doctor.ExamineAll(ctx, masters) {
		if ctx.Err() != nil {
			return errors.New("interrupted before the checks were done")
		}
		if _, err := io.WriteString(out, report.Text(len(masters) > 1)); err != nil {
			return err
		}
		reports = append(reports, report)
	}
	if slices.ContainsFunc(reports, func(report doctor.Report) bool { return report.Count(doctor.Failed) > 0 }) {
		return errors.New("some checks failed")
	}
	return nil
}
