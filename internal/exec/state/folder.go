package state

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
)

const (
	manifestName = "manifest"
	dataSuffix   = ".rows"
)

var errInUse = errors.New("in use by another task")

// folder holds a store's files, under random ids. A temporary store's files are
// unlinked at once, so that not even a crash leaves them behind.
type folder struct {
	path string
	lock *flock.Flock // nil for a temporary store
	// listed has the files that the manifest needs.
	listed  map[uint64]bool
	damaged bool
}

func lockFolder(path string) (*folder, error) {
	if err := os.MkdirAll(path, 0o750); err != nil {
		return nil, fmt.Errorf("make the folder for state: %w", err)
	}
	lock := flock.New(filepath.Join(path, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the state in %s: %w", path, err)
	}
	if !locked {
		return nil, fmt.Errorf("the state in %s is %w", path, errInUse)
	}
	return &folder{path: path, lock: lock}, nil
}

func (f *folder) temporary() bool { return f.lock == nil }

func (f *folder) unlock() error {
	if f.temporary() {
		return nil
	}
	return f.lock.Unlock()
}

func (f *folder) name(id uint64) string {
	return filepath.Join(f.path, strconv.FormatUint(id, 16)+dataSuffix)
}

// create and remove are safe for any goroutine.
func (f *folder) create() (id uint64, file *os.File, err error) {
	id = rand.Uint64() | 1
	if !f.temporary() {
		file, err = os.OpenFile(f.name(id), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
		return id, file, err
	}
	if file, err = os.CreateTemp(f.path, "state-"); err != nil {
		return 0, nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return 0, nil, errors.Join(err, file.Close())
	}
	return id, file, nil
}

func (f *folder) remove(id uint64) error {
	if f.temporary() {
		return nil
	}
	return removeFile(f.name(id))
}

// release removes a file that is out of use, unless the manifest still needs it.
func (f *folder) release(id uint64) error {
	if f.listed[id] {
		return nil
	}
	return f.remove(id)
}

// publish replaces the manifest, and removes the files that only the old one needed.
func (f *folder) publish(manifest []byte, listed map[uint64]bool) error {
	name := filepath.Join(f.path, manifestName)
	if err := os.WriteFile(name+".new", manifest, 0o600); err != nil {
		return err
	}
	if err := os.Rename(name+".new", name); err != nil {
		return err
	}
	old := f.listed
	f.listed = listed
	var err error
	for id := range old {
		err = errors.Join(err, f.release(id))
	}
	return err
}

func (f *folder) removeManifest() error {
	if f.temporary() {
		return nil
	}
	return removeFile(filepath.Join(f.path, manifestName))
}

// removeOrphans removes the data files that are not in use.
func (f *folder) removeOrphans(used map[uint64]bool) error {
	entries, err := os.ReadDir(f.path)
	for _, entry := range entries {
		text, isData := strings.CutSuffix(entry.Name(), dataSuffix)
		if id, notID := strconv.ParseUint(text, 16, 64); isData && notID == nil && !used[id] {
			err = errors.Join(err, f.remove(id))
		}
	}
	return err
}

func removeFile(name string) error {
	if err := os.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// check passes an error on. If it is of damage, the files are not trusted again.
func (s *Store) check(err error) error {
	if err == nil || !errors.Is(err, errDamaged) {
		return err
	}
	s.folder.damaged = true
	return errors.Join(err, s.folder.removeManifest())
}
