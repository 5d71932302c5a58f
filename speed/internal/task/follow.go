package task

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/exec/state"
	"github.com/tideline-data/tideline/speed/internal/job"
)

const (
	followEvery = 500 * time.Millisecond
	// A follower is warm once it catches up within warmWithin.
	warmWithin = time.Second
)

// Follow keeps the local state of a task that runs elsewhere up to date, until ctx is done or
// something fails. It only reads the changelog, so it fences nobody.
func Follow(ctx context.Context, env Env, spec job.Spec, index int, warm func()) (err error) {
	local, err := state.Open(state.Options{Dir: env.TaskDir(spec.ID, index)})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, local.Close()) }()
	count := sync.OnceFunc(env.Restores.warm.Inc)
	defer func() {
		count()
		env.Restores.warm.Dec()
	}()
	for at := local.Offset(); ; {
		began := time.Now()
		if at, _, err = restore(ctx, env.Log, spec.State(index), local, at); err != nil {
			return err
		}
		if err := local.Tidy(); err != nil {
			return err
		}
		if time.Since(began) > warmWithin {
			continue
		}
		count()
		warm()
		if !retry.Sleep(ctx, followEvery) {
			return nil
		}
	}
}
