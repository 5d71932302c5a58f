package archive

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tideline-data/tideline/ingest/internal/lakefile"
	"github.com/tideline-data/tideline/ingest/internal/reshape"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/source"
)

// replayRows is about how many events one Replay returns.
const replayRows = 1 << 17

// Replay stands in for the log where that has been trimmed: it returns the events
// of some records from at on, day by day, and the position after them.
func (a *Archive) Replay(ctx context.Context, r source.Request, partition int, at source.Position) ([]source.Events, source.Position, error) {
	shape, err := reshape.New(r, a.env.Project.Zone)
	if err != nil {
		return nil, at, err
	}
	var failed error
	for tried := int64(-1); ; {
		c, err := a.refresh(ctx, r.Source.Name)
		switch {
		case err != nil:
			return nil, at, err
		case c.generation == tried: // no compaction explains the failure
			return nil, at, failed
		case partition >= len(c.marks) || c.marks[partition].Offset <= at.Offset:
			return nil, at, errGap(r.Source.Name, partition, at.Offset)
		}
		all, next, err := a.replay(ctx, shape, c.under(r.Revision), partition, at, r.Below)
		if err == nil {
			return all, next, nil
		}
		tried, failed = c.generation, err
	}
}

func (a *Archive) replay(ctx context.Context, shape *reshape.Shape, c *source.Holdings, partition int, at source.Position, below int64) ([]source.Events, source.Position, error) {
	var files []source.File
	for _, day := range c.Days {
		for _, f := range day {
			if f.Partition == partition && f.ToOffset > at.Offset {
				files = append(files, f)
			}
		}
	}
	slices.SortFunc(files, func(x, y source.File) int {
		return cmp.Or(cmp.Compare(x.FromOffset, y.FromOffset), cmp.Compare(x.Day, y.Day))
	})
	end := c.Archived[partition]
	to, err := a.stretch(ctx, files, at.Offset, min(cmp.Or(below, end.Offset), end.Offset))
	if err != nil {
		return nil, at, err
	}
	files = slices.DeleteFunc(files, func(f source.File) bool { return f.FromOffset >= to })
	var all []source.Events
	next := source.Position{Offset: to, Clock: at.Clock}
	err = a.readEvents(ctx, shape, files, at.Offset, to, func(l *lakefile.Layout, b *column.Batch, e source.Events) error {
		next.Clock.Time = max(next.Clock.Time, b.Cols[l.At(lakefile.Clock)].Ints[b.N-1])
		next.Clock.Watermark = max(next.Clock.Watermark, b.Cols[l.At(lakefile.Watermark)].Ints[b.N-1])
		e.Batch = e.Batch.Clone() // or a few rows would keep their whole row group in memory
		all = append(all, e)
		return nil
	}, lakefile.Late, lakefile.Clock, lakefile.Watermark)
	if to == end.Offset {
		next = end // which also has the clock records after the last event
	}
	return all, next, err
}

// stretch returns the offset, at most to, before which files have about replayRows
// rows from from on. The files are in the order of their first offsets.
func (a *Archive) stretch(ctx context.Context, files []source.File, from, to int64) (int64, error) {
	rows := map[int64]int{}
	offsets := func(l *lakefile.Layout) func(int) bool {
		return func(i int) bool { return i == l.At(lakefile.Offset) }
	}
	for i := 0; i < len(files) && files[i].FromOffset < to; i++ {
		err := a.read(ctx, files[i:i+1], from, to, offsets, func(l *lakefile.Layout, b *column.Batch) error {
			for rest := b.Cols[l.At(lakefile.Offset)].Ints; len(rest) > 0; {
				n, _ := slices.BinarySearch(rest, rest[0]+1)
				rows[rest[0]] += n
				rest = rest[n:]
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
		total := 0
		for _, offset := range slices.Sorted(maps.Keys(rows)) {
			if total >= replayRows {
				delete(rows, offset)
			} else if total += rows[offset]; total >= replayRows {
				to = offset + 1
			}
		}
	}
	return to, nil
}
