package reconcile

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/tideline-data/tideline/batchlayer/internal/engine"
	"github.com/tideline-data/tideline/batchlayer/internal/inputs"
	"github.com/tideline-data/tideline/batchlayer/internal/spill"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// cellBytes is about the memory that a value takes in all versions while it is compared.
const cellBytes = 256

// audit is one reconciliation: a day, and the catalog and the lake at one moment.
type audit struct {
	*Reconciler
	day       calendar.Day
	view      catalog.View
	published *catalog.Publication
	holdings  engine.Holdings
	warehouse string

	// tables are the stored tables that can be compared.
	tables   []*plan.Table
	subjects map[*plan.Table]*subject
	recipes  map[string]*recipe // by a description
	// blocks has a channel for each origin.
	blocks   []spill.Block
	channels int
	// correcting is set while the chains of corrections are compared.
	correcting bool
}

func (a *audit) days() calendar.Days { return calendar.Days{From: a.day, To: a.day + 1} }

// gather writes all versions of the tables to dir, divided by group so that the
// five versions of one part fit in memory together.
func (a *audit) gather(ctx context.Context, dir string) (err error) {
	writer := spill.NewWriter(dir, a.engine.Memory/4)
	defer writer.Close() //nolint:errcheck // Finish reports for a file that is read
	var mu sync.Mutex
	keep := func(t *plan.Table, o *origin, b *column.Batch) error {
		mu.Lock()
		defer mu.Unlock()
		return writer.Add(a.route(t, o), 0, b)
	}
	// The layers come first: their rows may be superseded while the rest is computed.
	for _, t := range a.tables {
		for _, o := range a.subjects[t].origins {
			if err := a.scan(ctx, t, o.segments, func(b *column.Batch) error { return keep(t, o, b) }); err != nil {
				return fmt.Errorf("read the stored rows of %s: %w", t.Model(), err)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(a.recipes)) {
		r := a.recipes[name]
		err := a.compute(ctx, r, func(_ context.Context, t *plan.Table, _ calendar.Day, b *column.Batch) error {
			return keep(t, a.subjects[t].madeBy(r), b)
		})
		if err != nil {
			return err
		}
	}
	a.blocks, err = writer.Finish()
	return err
}

// compute gives sink the day's rows of the tables that have a version with this recipe.
func (a *audit) compute(ctx context.Context, r *recipe, sink engine.Sink) error {
	tables := slices.DeleteFunc(slices.Clone(a.tables), func(t *plan.Table) bool { return a.subjects[t].madeBy(r) == nil })
	holdings, err := a.holdings.Below(r.offsets)
	if err != nil || len(tables) == 0 {
		return err
	}
	job := engine.Job{Plan: a.view.Live.Plan, Tables: inputs.Names(tables), Days: engine.DaySet{a.day}}
	return a.others.Compute(ctx, job, holdings, r.inForce, sink)
}

func (a *audit) route(t *plan.Table, o *origin) spill.Route {
	keys, size := engine.KeyColumns(t.Layout), a.published.Tables[t.Layout.ID].Rows*int64(len(t.Columns))*cellBytes
	if t.Hop != nil {
		keys = seriesColumns(t.Layout)
	}
	return spill.Route{Channel: o.channel, Keys: keys, Partitions: int(size/int64(a.engine.Memory)) + 1}
}

func (a *audit) scan(ctx context.Context, t *plan.Table, segments []store.Segment, emit emitFunc) error {
	if len(segments) == 0 {
		return nil
	}
	scan := store.Scan{Layout: t.Layout, Segments: segments, From: calendar.Earliest, To: calendar.Latest, Keys: engine.KeyColumns(t.Layout)}
	for i := range t.Layout.States {
		scan.States = append(scan.States, i)
	}
	return a.env.Warehouse.Scan(ctx, scan, emit)
}

// blocksOf returns those of blocks that hold a version of a stored table.
func (a *audit) blocksOf(blocks []spill.Block, t *plan.Table, version int) []spill.Block {
	channel := a.version(t, version).channel
	return slices.DeleteFunc(slices.Clone(blocks), func(b spill.Block) bool { return b.Channel != channel })
}
