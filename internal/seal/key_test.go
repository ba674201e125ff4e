package seal_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/seal"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestAValueOpensOnlyWithItsKeyAndInItsPlace(t *testing.T) {
	t.Parallel()
	db, key := pgtest.New(t), apptest.SecretKey(t, "first")
	sealed, err := key.Seal(t.Context(), db, "here", []byte("value"))
	apptest.Must(t, err)
	if value, err := apptest.SecretKey(t, "first").Open("here", sealed); err != nil || string(value) != "value" || strings.Contains(string(sealed), "value") {
		t.Errorf("%q opens as %q, %v", sealed, value, err)
	}
	open := func(key seal.Key, place string, sealed []byte) error {
		_, err := key.Open(place, sealed)
		return err
	}
	for what, err := range map[string]error{
		"another key": open(apptest.SecretKey(t, "second"), "here", sealed), "no key": open(seal.Key{}, "here", sealed),
		"another place": open(key, "there", sealed), "cut short": open(key, "here", sealed[:len(sealed)-1]), "empty": open(key, "here", nil),
	} {
		if !errors.Is(err, seal.ErrUnreadable) {
			t.Errorf("%s: %v", what, err)
		}
	}
	if _, err := (seal.Key{}).Seal(t.Context(), db, "here", nil); fault.From(err).Code != "no_secret_key" {
		t.Errorf("sealing without a key: %v", err)
	}
}

func TestProcessesThatStartTogetherMakeOneKeyAndNeverReplaceIt(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	if _, err := seal.Read(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	var marks [8]int32
	var starting sync.WaitGroup
	for i := range marks {
		starting.Go(func() {
			key, err := seal.Make(dir)
			if marks[i] = key.Mark(); err != nil {
				t.Error(err)
			}
		})
	}
	starting.Wait()
	path := filepath.Join(dir, seal.FileName)
	text, err := os.ReadFile(path)
	apptest.Must(t, err)
	given, err := seal.Parse(string(text))
	apptest.Must(t, err)
	for _, mark := range marks {
		if mark != given.Mark() {
			t.Fatalf("the keys are %v, and the file's is %d", marks, given.Mark())
		}
	}
	entries, _ := os.ReadDir(dir)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || len(entries) != 1 {
		t.Errorf("the folder holds %v: %v, %v", entries, info, err)
	}
	apptest.Must(t, os.WriteFile(path, []byte("damaged"), 0o600))
	_, err = seal.Make(dir)
	if text, _ = os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "at least 32") || string(text) != "damaged" {
		t.Errorf("a damaged key gave %v, and is now %q", err, text)
	}
}
