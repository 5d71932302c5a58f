package task

import (
	"time"

	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/speed/internal/job"
)

// purgePause is the time between the commits of an idle task that is purging its state.
const purgePause = 2 * time.Millisecond

// answers is how far a task has obeyed the orders of erasures.
type answers struct {
	// heard and purged are for its reports, and begun is the last purge that it has started.
	heard, purged, begun int64
}

// answersOrders reports whether the task should end the epoch, to report on an order or to start on one.
func (t *task) answersOrders(state *ledger.State) (bool, error) {
	was := t.answers
	if call := catalog.RollCall.Number(state); call > was.heard {
		d, err := ledger.Get[catalog.Deployment](state, catalog.DeploymentKey)
		if err != nil {
			return false, err
		}
		if now, found := job.Find(d, t.spec.ID); found && now.SameWork(t.spec) { // otherwise the task is about to start again
			t.answers.heard = call
		}
	}
	t.answers.purged = int64(t.state.Purged())
	return t.answers != was || catalog.PurgeState.Number(state) > was.begun, nil
}

// beginPurge starts the purge that has been asked for, if any.
func (t *task) beginPurge() error {
	number := catalog.PurgeState.Number(t.env.Ledger.State())
	if number <= t.answers.begun || !t.flow.Idle() { // rows may wait after a restart
		return nil
	}
	if t.answers.begun = number; uint64(number) <= t.state.Purged() {
		return nil
	}
	if err := t.flow.Shed(); err != nil {
		return err
	}
	return t.state.Purge(uint64(number))
}

func (t *task) upkeepPause() time.Duration {
	if t.state.Purging() {
		return purgePause
	}
	return idleEpoch
}
