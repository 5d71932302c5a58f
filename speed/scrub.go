package speed

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/exec/state"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/speed/internal/control"
)

// discardEvery is how often a process looks for local state that an erasure has passed by.
const discardEvery = 30 * time.Second

// RollCall returns once every task has seen the ledger as it now is.
func (s *Service) RollCall(ctx context.Context) error {
	_, err := control.RollCall(ctx, s.control)
	return err
}

// Scrub has the jobs give up every copy of the rows that they have taken back. It leaves those
// in the warehouse, which Scrubbed then lists, to the caller. roll is store.Log.Roll.
func (s *Service) Scrub(ctx context.Context, roll func(ctx context.Context, topics ...string) error) error {
	return control.Scrub(ctx, s.control, roll)
}

// Scrubbed lists, by Layout.ID, the rows that the last Scrub has left.
func Scrubbed(view catalog.View) (map[string][]store.Segment, error) { return control.Scrubbed(view) }

// discardUnpurged keeps deleting the state that this process has of tasks that it neither runs nor follows, if a purge has missed it.
func (s *Service) discardUnpurged(ctx context.Context) {
	retry.Forever(ctx, s.tasks.Logger, "delete local state from before an erasure", func(ctx context.Context) error {
		number := catalog.PurgeState.Number(s.tasks.Ledger.State())
		if !retry.Sleep(ctx, discardEvery) || number == 0 {
			return nil
		}
		jobs, err := os.ReadDir(s.tasks.StateDir)
		for _, j := range jobs {
			tasks, unread := os.ReadDir(filepath.Join(s.tasks.StateDir, j.Name()))
			err = errors.Join(err, unread)
			for _, t := range tasks {
				err = errors.Join(err, state.DiscardUnpurged(filepath.Join(s.tasks.StateDir, j.Name(), t.Name()), uint64(number)))
			}
		}
		if errors.Is(err, fs.ErrNotExist) { // a job has ended meanwhile, or none has begun
			return nil
		}
		return err
	})
}
