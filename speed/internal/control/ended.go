package control

import (
	"context"
	"fmt"

	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/speed/internal/job"
)

// Runs finds every run under which the jobs of a deployment have written and committed, and gives its job.
func Runs(view catalog.View) (map[store.Run]string, error) {
	all := map[store.Run]string{}
	for id := range view.Jobs {
		runs, err := runsOf(view, id)
		if err != nil {
			return nil, err
		}
		for run := range runs {
			all[run] = id
		}
	}
	return all, nil
}

// RemoveEnded removes the topics and records of the jobs that no release uses, without the janitor's wait.
// It leaves their rows to the caller.
func RemoveEnded(ctx context.Context, env Env) error {
	state, err := env.Ledger.Sync(ctx)
	if err != nil {
		return err
	}
	retired, err := ledger.List[int64](state, retiredFolder)
	if err != nil {
		return err
	}
	for id := range retired {
		// A sink that has not heard of the end would write its progress again.
		progress, err := catalog.View{State: state}.Progress(id)
		for lane := 0; err == nil && lane <= job.HelpersFor(len(progress.Tasks)); lane++ {
			err = fence(ctx, env.Log, job.SinkWriter(id, lane))
		}
		if err == nil {
			state, err = env.Ledger.Sync(ctx)
		}
		if err == nil {
			err = (&janitor{Env: env}).remove(ctx, catalog.View{State: state}, id, nil)
		}
		if err != nil {
			return fmt.Errorf("remove speed job %s: %w", id, err)
		}
	}
	return nil
}

func fence(ctx context.Context, log store.Log, writer string) error {
	w, err := log.Writer(ctx, writer)
	if err != nil {
		return err
	}
	return w.Close()
}
