package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tideline-data/tideline/batchlayer/internal/spill"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/agg"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// Merge runs a merge task, which gives sink each group of each day once.
func Merge(ctx context.Context, w Worker, job Job, task MergeTask, sink Sink) error {
	t := job.Plan.Table(job.Tables[task.Table])
	for _, blocks := range spill.Group(task.Blocks, func(b spill.Block) int32 { return int32(b.Day) }) {
		emit := func(b *column.Batch) error {
			if t.Layout.Retracts {
				b = agg.Uncancelled(b, len(t.Layout.Keys))
			}
			return sink(ctx, t, blocks[0].Day, b)
		}
		var err error
		if needsMerge(t) {
			err = mergeStates(ctx, w, column.Types(t.Layout.Keys), t.Layout.States, blocks, false, emit)
		} else {
			err = ReadBlocks(ctx, blocks, emit)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", t.Model(), err)
		}
	}
	return nil
}

// ReadBlocks passes the rows of each block to emit.
func ReadBlocks(ctx context.Context, blocks []spill.Block, emit func(*column.Batch) error) error {
	for _, block := range blocks {
		rows, err := block.Read()
		if err != nil {
			return err
		}
		if err := cmp.Or(ctx.Err(), emit(rows)); err != nil {
			return err
		}
	}
	return nil
}

// mergeStates merges each group's partial states in half of a worker's memory, and finishes them if finish is set.
func mergeStates(ctx context.Context, w Worker, keys []column.Type, states []plan.State, blocks []spill.Block, finish bool, emit func(*column.Batch) error) error {
	merger := agg.NewSpillingMerger(keys, states, agg.Spill{Dir: w.Dir, Bytes: w.Memory / 2})
	err := ReadBlocks(ctx, blocks, merger.Push)
	if err == nil {
		err = merger.Drain(ctx, finish, emit)
	}
	return errors.Join(err, merger.Close())
}
