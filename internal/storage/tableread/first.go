package tableread

import (
	"context"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// wantsFirstBuckets reports whether only the newest or the oldest buckets of an aggregate matter.
func (r *Reader) wantsFirstBuckets() bool {
	return r.Table.Kind == plan.Aggregate && r.Limit > 0 && len(r.Order) > 0 && r.Grain == "" && r.Table.Bucket != calendar.Bucket{} &&
		r.isTimeKey(r.finish[r.Columns[r.Order[0].Column]]) && r.groupOf(r.layout.Time) >= 0
}

// firstBuckets reads ever more buckets from one end, until given has come to the limit.
func (r *Reader) firstBuckets(ctx context.Context, w store.Warehouse, segments []store.Segment, emit emitFunc, given *int) error {
	backward, days, step := r.Order[0].Descending, daysOf(segments), Step(r.Table)
	rest := Range{From: r.Zone.Start(days.From), To: r.Zone.Start(days.To)}
	edge := calendar.Days{From: days.From, To: days.From + 1}
	if backward {
		edge = calendar.Days{From: days.To - 1, To: days.To}
	}
	times, err := r.timesIn(ctx, w, clipped(segments, edge))
	if backward && !times.Empty() {
		rest.To = times.To
	} else if !times.Empty() {
		rest.From = times.From
	}
	if r.hop { // an hour more for a change of the clocks
		rest.From -= r.Table.Hop.Size + calendar.Hour
	}
	rest.From = step.Floor(r.Zone, rest.From)
	rest = rest.Ceil(step, r.Zone).Intersect(r.Range)
	for width := calendar.Minute; err == nil && !rest.Empty() && *given < r.Limit; width *= sliceGrowth {
		part := *r
		if part.Range = rest; backward {
			part.Range.From = step.Floor(r.Zone, max(rest.From, rest.To-width))
			rest.To = part.Range.From
		} else {
			part.Range.To = step.Ceil(r.Zone, min(rest.To, rest.From+width))
			rest.From = part.Range.To
		}
		if own := clipped(segments, part.Days()); len(own) > 0 {
			err = part.merge(ctx, w, part.stored(), own, emit)
		}
	}
	return err
}

// timesIn returns the range of the time key in some segments.
func (r *Reader) timesIn(ctx context.Context, w store.Warehouse, segments []store.Segment) (Range, error) {
	times, stored := Range{From: calendar.Latest, To: calendar.Earliest}, r.stored()
	scan := store.Scan{Layout: r.layout, Segments: segments, From: stored.From, To: stored.To, Keys: []int{r.layout.Time}, Memory: r.Memory}
	if r.layout.Retracts {
		scan.States = []int{0}
	}
	err := w.Scan(ctx, scan, func(b *column.Batch) error {
		for _, row := range b.Sel {
			times = Range{From: min(times.From, b.Cols[0].Ints[row]), To: max(times.To, b.Cols[0].Ints[row]+1)}
		}
		return nil
	})
	return times, err
}
