package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tideline-data/tideline/bench/internal/rig"
	"github.com/tideline-data/tideline/internal/base/retry"
)

const warmTasks = "tideline_speed_warm_standbys"

// await polls until done is true.
func await(ctx context.Context, done func() (bool, error)) error {
	for retry.Sleep(ctx, 20*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
	}
	return ctx.Err()
}

func awaitMetric(ctx context.Context, s *rig.Server, name string, atLeast float64) error {
	return await(ctx, func() (bool, error) {
		figures, err := s.Metrics(ctx, name)
		return err == nil && figures[0] >= atLeast, err
	})
}

// pair is two workers, each the other's standby.
type pair struct {
	*takeovers
	workers [2]*rig.Server
}

func (t *takeovers) measureStandbys(ctx context.Context, rounds int) error {
	t.standbys = 1
	p := pair{takeovers: t, workers: [2]*rig.Server{t.worker}}
	if err := p.start(ctx, 1); err != nil {
		return err
	}
	var killed, decided, slowest rig.Sample
	for range rounds {
		began := time.Now()
		if err := p.workers[0].Stop(syscall.SIGKILL); err != nil {
			return err
		}
		var decision time.Time
		watching, watchCtx := errgroup.WithContext(ctx)
		watching.Go(func() error { return t.orders.probe(watchCtx) })
		watching.Go(func() error { // a follower stops as soon as it is given the task
			return await(watchCtx, func() (bool, error) {
				decision = time.Now()
				figures, err := p.workers[1].Metrics(watchCtx, warmTasks)
				return err == nil && figures[0] == 0, err
			})
		})
		if err := watching.Wait(); err != nil {
			return err
		}
		killed, decided = append(killed, time.Since(began).Seconds()), append(decided, time.Since(decision).Seconds())
		if err := p.start(ctx, 0); err != nil {
			return err
		}
		delay, err := p.roll(ctx)
		if err != nil {
			return err
		}
		slowest = append(slowest, delay)
	}
	fmt.Printf("\nWith a standby, results resume %s s after `kill -9`, and %s s after the group's decision.\n", killed.Spread(1), decided.Spread(2))
	fmt.Printf("During a rolling restart, the slowest payments show after %s s.\n", slowest.Spread(2))
	return nil
}

// start starts one worker on its disk, and waits until it has tasks and all four have a warm standby.
func (p *pair) start(ctx context.Context, which int) (err error) {
	if p.workers[which], err = p.startOnDisk(ctx, p.disks+which); err != nil {
		return err
	}
	if err := awaitMetric(ctx, p.workers[which], "tideline_speed_restores_total", 1); err != nil {
		return err
	}
	return await(ctx, func() (bool, error) {
		first, errFirst := p.workers[0].Metrics(ctx, warmTasks)
		second, errSecond := p.workers[1].Metrics(ctx, warmTasks)
		err := errors.Join(errFirst, errSecond)
		return err == nil && first[0]+second[0] == 4 && first[0] > 0 && second[0] > 0, err
	})
}

// roll restarts each worker in turn, and returns the longest that payments took to show meanwhile.
func (p *pair) roll(ctx context.Context) (float64, error) {
	var delays []float64
	rolled := make(chan struct{})
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error {
		defer close(rolled)
		for which, worker := range p.workers {
			if err := errors.Join(worker.Stop(syscall.SIGTERM), p.start(ctx, which)); err != nil {
				return err
			}
		}
		return nil
	})
	both.Go(func() error {
		for {
			began := time.Now()
			err := p.orders.probe(ctx)
			delays = append(delays, time.Since(began).Seconds())
			select {
			case <-rolled:
				return err
			default:
				if err != nil {
					return err
				}
			}
		}
	})
	err := both.Wait()
	return slices.Max(delays), err
}
