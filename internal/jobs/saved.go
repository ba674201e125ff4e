package jobs

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/jobs/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// MaxCommandName is the most characters in a saved command's name.
const MaxCommandName = 80

// Command is a saved call. It grants nothing: it is judged anew for whoever runs it.
type Command struct {
	ID          int64
	Name, Owner string
	Shared      bool
	// Text is in a format that a Draft reads, with its secrets redacted.
	Text string
	// Deletable is for the owner, and for those who edit settings.
	Deletable bool
}

// Commands returns the actor's own commands, and the shared ones that name no minion hidden from them.
func (s *Service) Commands(ctx context.Context, actor permit.Actor) ([]Command, error) {
	if err := MayRun(actor); err != nil {
		return nil, err
	}
	rows, err := store.New(s.db).SavedCommands(ctx, actor.UserID)
	if err != nil {
		return nil, fmt.Errorf("list saved commands: %w", err)
	}
	hidden, err := s.hiddenFrom(ctx, actor, 0)
	var commands []Command
	for _, row := range rows {
		own, text := row.Owner == actor.UserID, row.Name+" "+row.Command
		if own || hidden.text(text) == text {
			commands = append(commands, Command{row.ID, row.Name, row.Username, row.Shared, row.Command, own || actor.CanSome(permit.EditSettings)})
		}
	}
	return commands, err
}

// Command returns one of Commands.
func (s *Service) Command(ctx context.Context, actor permit.Actor, id int64) (Command, error) {
	commands, err := s.Commands(ctx, actor)
	if err != nil {
		return Command{}, err
	}
	if i := slices.IndexFunc(commands, func(command Command) bool { return command.ID == id }); i >= 0 {
		return commands[i], nil
	}
	return Command{}, fault.New(fault.NotFound, "not_found", "Saved command not found")
}

// Save stores a draft's calls, without their secrets, under a name that the actor has not used.
func (s *Service) Save(ctx context.Context, actor permit.Actor, name string, shared bool, draft Draft) (Command, error) {
	command := Command{Name: postgres.Text(strings.TrimSpace(name)), Owner: actor.Username, Shared: shared, Deletable: true}
	action := audit.Action{Name: "command.save", Resource: "command:new", Args: map[string]any{"shared": shared}}
	var err error
	if command.Text, err = commandText(actor, command.Name, draft); err != nil {
		return command, s.audit.Refuse(ctx, actor, action, err)
	}
	err = s.db.Tx(ctx, func(tx pgx.Tx) (err error) {
		command.ID, err = store.New(tx).SaveCommand(ctx, store.SaveCommandParams{Owner: actor.UserID, Name: command.Name, Shared: shared, Command: command.Text})
		if postgres.IsNoRows(err) {
			return fault.New(fault.Conflict, "name_taken", "You already have a command of that name. Delete it, or choose another name.")
		}
		if err != nil {
			return fmt.Errorf("save a command: %w", err)
		}
		return s.audit.Record(ctx, tx, actor, commandAction("command.save", command), audit.Success(""))
	})
	if err != nil {
		return command, s.audit.Refuse(ctx, actor, action, err)
	}
	return command, nil
}

func commandAction(name string, command Command) audit.Action {
	return audit.Action{Name: name, Resource: "command:" + strconv.FormatInt(command.ID, 10), Minions: []string{"*"},
		Args: map[string]any{"name": command.Name, "shared": command.Shared, "command": command.Text}}
}

func commandText(actor permit.Actor, name string, draft Draft) (string, error) {
	if err := MayRun(actor); err != nil {
		return "", err
	}
	if name == "" || utf8.RuneCountInString(name) > MaxCommandName {
		return "", fault.New(fault.Invalid, "bad_name", "Give the command a name of at most %d characters.", MaxCommandName)
	}
	parsed, err := draft.Parse()
	if err != nil {
		return "", err
	}
	return spell(callformat.ForSaving(parsed.Calls)...)
}

// DeleteCommand removes a saved command.
func (s *Service) DeleteCommand(ctx context.Context, actor permit.Actor, id int64) error {
	command, err := s.Command(ctx, actor, id)
	if err == nil && !command.Deletable {
		err = fault.New(fault.Forbidden, "forbidden", "Only its owner, or someone with %s, can delete a shared command.", permit.EditSettings)
	}
	if err != nil {
		return s.audit.Refuse(ctx, actor, audit.Action{Name: "command.delete", Resource: "command:" + strconv.FormatInt(id, 10)}, err)
	}
	return s.db.Tx(ctx, func(tx pgx.Tx) error {
		if err := store.New(tx).DeleteCommand(ctx, id); err != nil {
			return fmt.Errorf("delete a saved command: %w", err)
		}
		return s.audit.Record(ctx, tx, actor, commandAction("command.delete", command), audit.Success(""))
	})
}
