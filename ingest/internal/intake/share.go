package intake

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// dealingTime is for the rest of a change to a process's tasks, which come and go one by one.
const dealingTime = 20 * time.Millisecond

// shareTogether is Log.Share with one call of run for all the tasks of this process, in order. It is
// cancelled and made again when they change.
func shareTogether(ctx context.Context, log store.Log, group string, n int, run func(ctx context.Context, tasks []int)) error {
	var mu sync.Mutex
	owned, changed := map[int]bool{}, make(chan struct{}, 1)
	note := func(change func()) {
		mu.Lock()
		defer mu.Unlock()
		change()
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	running.Go(func() {
		for retry.Sleep(ctx, dealingTime) {
			mu.Lock()
			tasks := slices.Sorted(maps.Keys(owned))
			select {
			case <-changed:
			default:
			}
			mu.Unlock()
			untilChange(ctx, changed, func(ctx context.Context) {
				if len(tasks) > 0 {
					run(ctx, tasks)
				}
			})
		}
	})
	return log.Share(ctx, group, n, func(ctx context.Context, task int) {
		note(func() { owned[task] = true })
		<-ctx.Done()
		note(func() { delete(owned, task) })
	})
}

func untilChange(ctx context.Context, changed <-chan struct{}, run func(context.Context)) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	running.Go(func() { run(ctx) })
	select {
	case <-changed:
	case <-ctx.Done():
	}
}
