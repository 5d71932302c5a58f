package hadoop

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/tideline-data/tideline/batchlayer/internal/engine"
	"github.com/tideline-data/tideline/batchlayer/internal/spill"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// ErrRepeated means that Hadoop has tried a merge task again, so that a run may hold some rows twice.
var ErrRepeated = diag.New(diag.Unavailable, "a Hadoop task died while it was inserting rows")

// Store runs merge tasks, which insert into the cluster's warehouse, and counts their rows.
// After an error the run must not be published.
func (s *Session) Store(ctx context.Context, job engine.Job, tasks []engine.MergeTask, run store.Run) (counts engine.PerDay[int64], err error) {
	if counts = (engine.PerDay[int64]{}); len(tasks) == 0 {
		return counts, nil
	}
	dir, err := os.MkdirTemp(s.Scratch, "hadoop-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	name, err := filepath.Abs(filepath.Join(dir, warehouseName))
	if err == nil {
		err = os.WriteFile(name, []byte(s.Warehouse), 0o600)
	}
	if err != nil {
		return nil, err
	}
	s.addressFile = (&url.URL{Scheme: "file", Path: name}).String()
	results, err := s.runOnce(ctx, "merge", stage{Job: job, Merges: tasks, Run: run})
	if err == nil {
		_, err = outputsOf(results)
	}
	for _, r := range results {
		if r.Repeat && err == nil {
			err = ErrRepeated
		}
		for table, days := range r.Stored {
			for day, rows := range days {
				counts.Set(table, day, counts[table][day]+rows)
			}
		}
	}
	return counts, err
}

func (a attempt) merge(ctx context.Context, w engine.Worker, r *result) (err error) {
	r.Output = &engine.Output{}
	if err := a.Readers.Lake.Create(ctx, fmt.Sprintf("%s/begun/%d", a.Dir, r.Task), nil); err != nil {
		if r.Repeat = errors.Is(err, fs.ErrExist); r.Repeat {
			return nil
		}
		return err
	}
	address, err := os.ReadFile(warehouseName)
	if err != nil {
		return err
	}
	warehouse, err := a.Warehouse(ctx, string(address))
	if err != nil {
		return diag.New(diag.Usage, "a Hadoop task cannot open the warehouse: %w", err).WithHint("the address in --clickhouse must work from every node")
	}
	defer func() { err = errors.Join(err, warehouse.Close()) }()
	task, rows := a.Merges[r.Task], engine.NewInserter(warehouse, a.Run, a.Memory/4)
	err = borrow(ctx, a.Readers.Lake, a.scratch, task.Blocks, func(blocks []spill.Block) error {
		return engine.Merge(ctx, w, a.Job, engine.MergeTask{Table: task.Table, Blocks: blocks}, rows.Add)
	})
	if err == nil {
		r.Stored, err = rows.Finish(ctx)
	}
	return err
}
