package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/speed/internal/job"
	"github.com/tideline-data/tideline/speed/internal/sink"
)

// Scrub has the jobs give up every copy of the rows that they have taken back: in their state, their
// topics and their examples of failures. It leaves their rows in the warehouse, which Scrubbed then lists.
// roll is store.Log.Roll.
func Scrub(ctx context.Context, env Env, roll func(ctx context.Context, topics ...string) error) error {
	if _, err := RollCall(ctx, env); err != nil { // after which no task has state for a table that has left
		return err
	}
	if err := env.Ledger.Write(ctx, catalog.PurgeState.Entry(), catalog.ScrubRows.Entry()); err != nil {
		return err
	}
	view, err := awaitAnswers(ctx, env, catalog.PurgeState, eachTask(func(t catalog.TaskProgress) int64 { return t.Purged }))
	if err != nil {
		return err
	}
	var topics []string
	for id, j := range view.Jobs {
		for _, t := range (job.Spec{ID: id, Job: j}).Topics() {
			topics = append(topics, t.Name)
		}
	}
	if err := roll(ctx, topics...); err != nil {
		return err
	}
	// A trim must pass the roll. The first call's markers come after that, and the second's reports after those.
	for range 2 {
		if view, err = RollCall(ctx, env); err != nil {
			return err
		}
	}
	for id, j := range view.Jobs {
		if err := trim(ctx, env, view, job.Spec{ID: id, Job: j}); err != nil {
			return fmt.Errorf("trim the topics of speed job %s: %w", id, err)
		}
	}
	_, err = awaitAnswers(ctx, env, catalog.ScrubRows, func(p *catalog.Progress) int64 { return p.Scrubbed })
	return err
}

// RollCall returns once every task has seen the ledger as it now is, and all that they did before is visible.
func RollCall(ctx context.Context, env Env) (catalog.View, error) {
	if _, err := env.Ledger.Sync(ctx); err != nil {
		return catalog.View{}, err
	}
	// Tasks go by the stored deployment, which may be a moment behind a removal.
	_, err := env.Ledger.Await(ctx, func(state *ledger.State) (bool, error) {
		stored, err := ledger.Get[catalog.Deployment](state, catalog.DeploymentKey)
		if stored == nil {
			return false, err
		}
		current, err := catalog.Promote(state, stored)
		return current == stored, err
	})
	if err == nil {
		err = env.Ledger.Write(ctx, catalog.RollCall.Entry())
	}
	if err != nil {
		return catalog.View{}, err
	}
	return awaitAnswers(ctx, env, catalog.RollCall, eachTask(func(t catalog.TaskProgress) int64 { return t.Heard }))
}

// eachTask gives the lowest of the tasks' answers.
func eachTask(answer func(catalog.TaskProgress) int64) func(*catalog.Progress) int64 {
	return func(p *catalog.Progress) int64 {
		if len(p.Tasks) == 0 {
			return 0
		}
		return answer(slices.MinFunc(p.Tasks, func(a, b catalog.TaskProgress) int { return int(answer(a) - answer(b)) }))
	}
}

// awaitAnswers waits until every job has answered the last order of a kind.
func awaitAnswers(ctx context.Context, env Env, order catalog.Order, answer func(*catalog.Progress) int64) (view catalog.View, err error) {
	number := order.Number(env.Ledger.State())
	for {
		if view, err = catalog.Read(env.Ledger.State()); err != nil {
			return view, err
		}
		done := true
		for id := range view.Jobs {
			progress, unread := view.Progress(id)
			if err = errors.Join(err, unread); answer(progress) < number {
				done, err = false, errors.Join(err, view.KeepsFailing(id, env.Now().UnixMicro()))
			}
		}
		if done || err != nil {
			return view, err
		}
		select {
		case <-view.State.Replaced():
		case <-time.After(time.Second):
		case <-ctx.Done():
			return view, ctx.Err()
		}
	}
}

// trim drops the records that a job's tasks and sinks have taken.
func trim(ctx context.Context, env Env, view catalog.View, spec job.Spec) error {
	progress, err := view.Progress(spec.ID)
	if err != nil {
		return err
	}
	taken := map[store.Partition]int64{spec.Output(0): progress.Unread()}
	for i, task := range progress.Tasks {
		taken[spec.Shuffle(i)] = task.Shuffle
	}
	for lane := 1; lane <= spec.Helpers; lane++ {
		if taken[spec.Output(lane)], err = sink.HelperPosition(view.State, spec.ID, lane); err != nil {
			return err
		}
	}
	for p, before := range taken {
		if err := env.Log.Trim(ctx, p, before); err != nil {
			return err
		}
	}
	return nil
}

// Scrubbed lists, by Layout.ID, the rows that the sinks gave up at the last Scrub and have yet to delete.
func Scrubbed(view catalog.View) (map[string][]store.Segment, error) {
	rows := map[string][]store.Segment{}
	for id := range view.Jobs {
		garbage, err := ledger.Get[[]sink.Garbage](view.State, sink.GarbageKey(id))
		if err != nil {
			return nil, err
		}
		for i := 0; garbage != nil && i < len(*garbage); i++ {
			if g := (*garbage)[i]; g.Scrubbed {
				rows[g.Table] = append(rows[g.Table], g.Segments...)
			}
		}
	}
	return rows, nil
}
