package control

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/speed/internal/job"
)

// firstHold bounds how long answers stand still for a new job that has fallen behind again. Each
// further attempt holds twice as long, or a job whose delay is always greater would never take over.
const firstHold = 10 * time.Second

// replaced lists the tables whose rows are visible from one job now, and will be from another.
func replaced(d *catalog.Deployment) []*plan.Table {
	return slices.DeleteFunc(slices.Clone(d.Next.Plan.Stored()), func(t *plan.Table) bool {
		old := d.Live.Feeds[t.Name]
		return old == "" || old == d.Next.Feeds[t.Name] || d.Live.Warehouse != d.Next.Warehouse
	})
}

// overtake keeps answers from going back at a switch. Two jobs that have caught up lead by turns, so it holds
// the old ones' sinks, and reports when the new ones show as much. It may change view's jobs.
func (c *controller) overtake(ctx context.Context, view catalog.View) (done, changed bool, err error) {
	tables := replaced(view.Deployment)
	for _, t := range tables {
		changed = setHeld(view, view.Live.Feeds[t.Name], true) || changed
	}
	if changed {
		c.heldAt = time.Time{}
		return false, true, nil
	}
	if c.heldAt.IsZero() {
		if err := c.fenceHeld(ctx, view); err != nil {
			return false, false, err
		}
		c.heldAt = c.Now()
	}
	if view.State, err = c.Ledger.Sync(ctx); err != nil {
		return false, false, err
	}
	for _, t := range tables {
		old, errOld := view.Progress(view.Live.Feeds[t.Name])
		next, errNext := view.Progress(view.Next.Feeds[t.Name])
		if err := errors.Join(errOld, errNext); err != nil {
			return false, false, err
		}
		if shown := old.Offsets(); !slices.ContainsFunc(t.Sources, func(name string) bool { return !next.Reached(name, shown[name]) }) {
			continue
		}
		if c.Now().Sub(c.heldAt) < firstHold<<c.expiredHolds {
			return false, false, nil
		}
		c.expiredHolds++
		c.Logger.Warn("a new job has not overtaken the old one in time; trying again", "job", view.Next.Feeds[t.Name], "held", c.Now().Sub(c.heldAt).Round(time.Second))
		delete(c.laps, view.Next.Feeds[t.Name])
		return false, c.release(view), nil
	}
	c.expiredHolds = 0
	return true, false, nil
}

// fenceHeld stops the sinks that have not heard yet.
func (c *controller) fenceHeld(ctx context.Context, view catalog.View) error {
	for id, j := range view.Jobs {
		if !j.Held() {
			continue
		}
		if err := fence(ctx, c.Log, job.SinkWriter(id, 0)); err != nil {
			return err
		}
	}
	return nil
}

// release lets all sinks go on, and reports whether any was held.
func (c *controller) release(view catalog.View) (changed bool) {
	for id := range view.Jobs {
		changed = setHeld(view, id, false) || changed
	}
	return changed
}

func setHeld(view catalog.View, id string, held bool) (changed bool) {
	j := *view.Jobs[id]
	if j.Held() == held {
		return false
	}
	j.Holds++
	view.Jobs[id] = &j
	return true
}
