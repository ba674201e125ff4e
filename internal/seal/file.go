package seal

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// FileName is what the key is called in a data folder.
const FileName = "secret.key"

// Read returns the key in a data folder. If there is none, the error is fs.ErrNotExist.
func Read(dir string) (Key, error) {
	path := filepath.Join(dir, FileName)
	text, err := os.ReadFile(path)
	if err != nil {
		return Key{}, err
	}
	key, err := Parse(string(text))
	if err != nil {
		return Key{}, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

// Make puts a new key in a data folder, unless there is one by then, and returns the one that is there.
func Make(dir string) (Key, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Key{}, err
	}
	draft, err := os.CreateTemp(dir, "."+FileName+"-")
	if err != nil {
		return Key{}, err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = draft.WriteString(rand.Text() + rand.Text() + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return Key{}, err
	}
	// Unlike a rename, a link never replaces the key of a process that was quicker.
	if err := os.Link(draft.Name(), filepath.Join(dir, FileName)); err != nil && !errors.Is(err, fs.ErrExist) {
		return Key{}, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return Key{}, err
	}
	// The key must outlast a power cut if what it sealed does.
	if err := errors.Join(folder.Sync(), folder.Close()); err != nil {
		return Key{}, err
	}
	return Read(dir)
}
