package publish

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/base/slow"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

const (
	leaseKey   = "batch/lease"
	writerName = "batch"
	// The holder renews its lease every renewEvery. Others take it over once they
	// have seen no renewal for leaseTimeout, or at once if it is older than abandoned.
	renewEvery   = time.Second
	leaseTimeout = 6 * time.Second
	abandoned    = 2 * time.Minute
)

// leaseRecord only keeps processes from interrupting each other. What keeps
// publications in order is that each new holder fences the one before.
type leaseRecord struct {
	Holder  store.Run `json:"holder"`
	Renewed int64     `json:"renewed"`
}

func (p *Publisher) sign(key string) store.Record {
	return ledger.Put(key, leaseRecord{Holder: p.holder, Renewed: time.Now().UnixMicro()})
}

// lease is the sole right to write publications.
type lease struct {
	ledger *ledger.Ledger
	mu     slow.Lock
	writer store.Writer
	broken error
}

// commit writes records, all or none, unless the lease has been taken over.
func (l *lease) commit(ctx context.Context, records ...store.Record) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.broken != nil {
		return l.broken
	}
	// A commit that is cut short would leave the writer unable to release the lease.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	if err := l.writer.Commit(ctx, records...); err != nil {
		l.broken = fmt.Errorf("write the ledger: %w", err)
		return l.broken
	}
	_, err := l.ledger.Sync(ctx)
	return err
}

// exclusively calls work while no other work runs in any process. Its context
// ends if the lease is lost. waiting is called if it has to wait.
func (p *Publisher) exclusively(ctx context.Context, waiting func(), work func(context.Context, *lease) error) error {
	waiting = sync.OnceFunc(waiting)
	if len(p.turn) > 0 {
		waiting()
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	defer p.withdraw(ctx)
	claims, err := p.claim(ctx, waiting)
	if err != nil {
		return err
	}
	writer, err := p.env.Log.Writer(ctx, writerName)
	if err != nil {
		return err
	}
	l := &lease{ledger: p.env.Ledger, writer: writer}
	if err = l.commit(ctx, append(claims, p.sign(leaseKey))...); err == nil {
		err = p.holding(ctx, l, work)
	}
	if l.broken == nil {
		// The work is done either way, and a lease that is left behind runs out.
		if err := l.commit(ctx, ledger.Delete(leaseKey)); err != nil {
			p.env.Logger.Warn("cannot release the batch lease", "error", err)
		}
	}
	if err := writer.Close(); err != nil {
		p.env.Logger.Warn("cannot close the batch writer", "error", err)
	}
	return err
}

func (p *Publisher) holding(ctx context.Context, l *lease, work func(context.Context, *lease) error) error {
	held, lose := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	defer renewing.Wait()
	defer lose(nil)
	renewing.Go(func() {
		for retry.Sleep(held, renewEvery) {
			if err := l.commit(held, p.sign(leaseKey)); err != nil {
				lose(err)
			}
		}
	})
	err := p.tidyHistory(held, l)
	if err == nil {
		err = p.withdrawRequest(held, l) // of a run that died
	}
	if err == nil {
		err = work(held, l)
		// If this fails too, the next holder does it.
		if failed := p.withdrawRequest(held, l); failed != nil && held.Err() == nil {
			p.env.Logger.Warn("cannot withdraw the snapshots of a batch run that failed", "error", failed)
		}
	}
	if errors.Is(err, context.Canceled) && held.Err() != nil {
		return context.Cause(held)
	}
	return err
}
