package intake

import (
	"slices"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/storage/catalog"
)

// route divides b's selection among the partitions, of which each event has as many as its time says.
func (g *gate) route(b *column.Batch) ([][]int32, error) {
	splits, err := catalog.Splits(g.ledger.State(), g.Name)
	if len(splits) == 0 {
		return g.routeAmong(b, g.Partitions), err
	} else if len(splits) == 1 {
		return g.routeAmong(b, splits[0].Partitions), nil
	}
	parts, times, rest := make([][]int32, splits[len(splits)-1].Partitions), b.Cols[g.time].Ints, b.Sel
	for _, split := range slices.Backward(splits) {
		var own, earlier []int32
		for _, row := range rest {
			if split.From == calendar.Earliest || times[row] >= split.From {
				own = append(own, row)
			} else {
				earlier = append(earlier, row)
			}
		}
		for p, rows := range g.routeAmong(b.Where(own), split.Partitions) {
			parts[p] = append(parts[p], rows...)
		}
		rest = earlier
	}
	for _, rows := range parts {
		slices.Sort(rows)
	}
	return parts, nil
}

// routeAmong goes by the key. Without one, a batch stays whole and a partition is kept for a batch's worth
// of rows: each partition then gets rows in the order of sending, and a trickle is judged by one clock.
func (g *gate) routeAmong(b *column.Batch, partitions int) [][]int32 {
	parts := make([][]int32, partitions)
	if len(g.key) > 0 && partitions > 1 {
		column.Scatter(b, g.key, parts)
		return parts
	}
	before := g.spread.Add(int64(b.Len())) - int64(b.Len())
	parts[before/column.BatchRows%int64(partitions)] = b.Sel
	return parts
}
