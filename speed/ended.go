package speed

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/speed/internal/control"
)

// Runs gives the job of each warehouse run that belongs to a deployment's. A run is among them before it has rows.
func Runs(view catalog.View) (map[store.Run]string, error) { return control.Runs(view) }

// AwaitEnded returns once this process has stopped its part in the jobs that no release uses, and has none of their state.
func (s *Service) AwaitEnded(ctx context.Context) error {
	folders, err := os.ReadDir(s.tasks.StateDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s.mu.Lock()
	joined := maps.Clone(s.joined)
	s.mu.Unlock()
	view, err := catalog.Read(s.tasks.Ledger.State())
	if err != nil {
		return err
	}
	for id, left := range joined {
		if view.Jobs[id] == nil {
			select {
			case <-left:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	for _, folder := range folders {
		if view.Jobs[folder.Name()] == nil {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.tasks.StateDir, folder.Name())))
		}
	}
	return err
}

// RemoveEnded removes the topics and records of those jobs at once. It leaves their rows to the caller.
func (s *Service) RemoveEnded(ctx context.Context) error { return control.RemoveEnded(ctx, s.control) }

// join notes that this process takes part in a job, until it calls leave.
func (s *Service) join(id string) (leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	left := make(chan struct{})
	s.joined[id] = left
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.joined, id)
		close(left)
	}
}
