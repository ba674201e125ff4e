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

// hiddenIDs takes the ids of the minions that a user may not view out of text that
// they may: one minion's output, or a job's arguments, can name any other.
type hiddenIDs struct {
	// known is nil if nothing is hidden. It holds for every id, so that a visible "db-1" outranks a hidden "db".
	known func(id string) bool
	actor permit.Actor
	// lengths are those of the ids, longest first.
	lengths []int
}

// hiddenFrom covers every known minion, and those of the job with the given ref.
func (s *Service) hiddenFrom(ctx context.Context, actor permit.Actor, ref int64) (hiddenIDs, error) {
	if actor.CanAll(permit.ViewMinion) {
		return hiddenIDs{}, nil
	}
	directory, err := s.fleet.Directory(ctx)
	if err != nil {
		return hiddenIDs{}, err
	}
	inJob := map[string]bool{}
	h := hiddenIDs{actor: actor, lengths: directory.IDLengths(), known: func(id string) bool { return inJob[id] || directory.Has(id) }}
	if ref != 0 {
		ids, err := store.New(s.db).IDsOf(ctx, ref)
		if err != nil {
			return hiddenIDs{}, fmt.Errorf("list minion ids: %w", err)
		}
		for _, id := range ids {
			inJob[id], h.lengths = true, append(h.lengths, len(id))
		}
	}
	slices.SortFunc(h.lengths, func(a, b int) int { return b - a })
	h.lengths = slices.DeleteFunc(slices.Compact(h.lengths), func(length int) bool { return length == 0 })
	return h, nil
}

func (h hiddenIDs) hides(id string) bool { return h.known(id) && !h.actor.Can(permit.ViewMinion, id) }

func isWordPart(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func (h hiddenIDs) text(text string) string {
	if h.known == nil {
		return text
	}
	var out strings.Builder
	for inWord := false; text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		if !inWord || !isWordPart(r) {
			if id := h.idAt(text); id != "" {
				piece, size = id, len(id)
				r, _ = utf8.DecodeLastRuneInString(id)
				if h.hides(id) {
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
func (h hiddenIDs) idAt(text string) string {
	for _, length := range h.lengths {
		if length > len(text) {
			continue
		}
		if h.known(text[:length]) {
			if next, _ := utf8.DecodeRuneInString(text[length:]); !isWordPart(next) {
				return text[:length]
			}
		}
	}
	return ""
}

// value drops the list items and keys that are hidden ids, so that they cannot be counted either.
func (h hiddenIDs) value(value any) any {
	if h.known == nil {
		return value
	}
	switch typed := value.(type) {
	case string:
		return h.text(typed)
	case []any:
		items := []any{}
		for _, item := range typed {
			if id, _ := item.(string); !h.hides(id) {
				items = append(items, h.value(item))
			}
		}
		return items
	case map[string]any:
		fields := map[string]any{}
		for key, item := range typed {
			if h.hides(key) {
				continue
			}
			name := h.text(key)
			// Two states may differ only in a hidden id, and neither may be lost.
			for _, taken := fields[name]; taken; _, taken = fields[name] {
				name += " "
			}
			fields[name] = h.value(item)
		}
		return fields
	}
	return value
}
