package jobs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/saltern/saltern/internal/jobs/store"
	"github.com/saltern/saltern/internal/permit"
)

const hiddenText = "[hidden]"

// veil takes the ids of the minions that a user may not view out of text that
// they may: one minion's output, or a job's arguments, can name any other.
type veil struct {
	// known is nil if nothing is hidden. It holds for every id, so that a visible "db-1" outranks a hidden "db".
	known func(id string) bool
	actor permit.Actor
	// lengths are those of the ids, longest first.
	lengths []int
}

// veilFor covers every known minion, and those of the job with the given ref.
func (s *Service) veilFor(ctx context.Context, actor permit.Actor, ref int64) (veil, error) {
	if actor.CanAll(permit.ViewMinion) {
		return veil{}, nil
	}
	directory, err := s.fleet.Directory(ctx)
	if err != nil {
		return veil{}, err
	}
	inJob := map[string]bool{}
	v := veil{actor: actor, lengths: directory.IDLengths(), known: func(id string) bool { return inJob[id] || directory.Has(id) }}
	if ref != 0 {
		ids, err := store.New(s.DB).IDsOf(ctx, ref)
		if err != nil {
			return veil{}, fmt.Errorf("list minion ids: %w", err)
		}
		for _, id := range ids {
			inJob[id], v.lengths = true, append(v.lengths, len(id))
		}
	}
	slices.SortFunc(v.lengths, func(a, b int) int { return b - a })
	v.lengths = slices.DeleteFunc(slices.Compact(v.lengths), func(length int) bool { return length == 0 })
	return v, nil
}

func (v veil) hides(id string) bool { return v.known(id) && !v.actor.Can(permit.ViewMinion, id) }

func isWordPart(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func (v veil) text(text string) string {
	if v.known == nil {
		return text
	}
	var out strings.Builder
	for inWord := false; text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		if !inWord || !isWordPart(r) {
			if id := v.idAt(text); id != "" {
				piece, size = id, len(id)
				r, _ = utf8.DecodeLastRuneInString(id)
				if v.hides(id) {
					piece = hiddenText
				}
			}
		}
		out.WriteString(piece)
		text, inWord = text[size:], isWordPart(r)
	}
	return out.String()
}

// idAt returns the longest id that text starts with and that does not end inside a word.
func (v veil) idAt(text string) string {
	for _, length := range v.lengths {
		if length > len(text) {
			continue
		}
		if v.known(text[:length]) {
			if next, _ := utf8.DecodeRuneInString(text[length:]); !isWordPart(next) {
				return text[:length]
			}
		}
	}
	return ""
}

// value drops the list items and keys that are hidden ids, so that they cannot be counted either.
func (v veil) value(value any) any {
	if v.known == nil {
		return value
	}
	switch typed := value.(type) {
	case string:
		return v.text(typed)
	case []any:
		items := []any{}
		for _, item := range typed {
			if id, _ := item.(string); !v.hides(id) {
				items = append(items, v.value(item))
			}
		}
		return items
	case map[string]any:
		fields := map[string]any{}
		for key, item := range typed {
			if v.hides(key) {
				continue
			}
			name := v.text(key)
			// Two states may differ only in a hidden id, and neither may be lost.
			for _, taken := fields[name]; taken; _, taken = fields[name] {
				name += " "
			}
			fields[name] = v.value(item)
		}
		return fields
	}
	return value
}
