package control

import (
	"context"
	"time"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
)

// splitAhead is later than any stored event, which is dated at most a day after its ingestion,
// with an hour for every process to hear of it and for clocks that differ.
const splitAhead = 25 * time.Hour

// split lets events into the partitions that have been added, once the live release reads them.
func (c *controller) split(ctx context.Context, state *ledger.State, live *plan.Project) error {
	for _, s := range live.Sources {
		splits, err := catalog.Splits(state, s.Name)
		if err != nil {
			return err
		}
		if len(splits) == 0 || splits[len(splits)-1].Partitions >= s.Partitions {
			continue
		}
		from := calendar.Earliest
		if len(s.ID) > 0 && !s.ChangeLog() { // only these have copies
			from = c.Now().Add(splitAhead).UnixMicro()
		}
		next, err := catalog.NewSplit(ctx, c.Lake, s.Name, from, s.Partitions)
		if err != nil {
			return err
		}
		if err := c.writer.Commit(ctx, next); err != nil {
			return err
		}
	}
	return nil
}
