// Package query answers requests for tables and SQL.
//
// A table request is answered in two steps. The first is cheap: from one view of the
// catalog it finds what the rows depend on, which gives the coverage, as_of and a key.
// The second computes the rows for that key, unless the cache has them. So an answer's
// claims and its rows always come from the same view. A repeated request skips both
// steps: see Engine.Table.
package query

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/memory"
	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/platform"
	"github.com/tideline-data/tideline/serving/internal/answer"
	"github.com/tideline-data/tideline/serving/internal/results"
)

// Options is what an Engine needs beside the stores. See serving.Options.
type Options struct {
	Archive      source.Archive
	Feed         source.Feed
	Dimensions   source.Dimensions
	Stale        func(context.Context, catalog.View, *plan.Table, calendar.Day) (bool, error)
	Acknowledged Acknowledged
	Timeout      time.Duration
	MemoryBytes  int
}

// Engine is safe for concurrent use.
type Engine struct {
	Options
	env     platform.Env
	cache   *results.Cache
	tables  results.Flights[answer.Rows]
	adHoc   results.Flights[*answer.Answer]
	slots   chan struct{} // one for each query that is being computed
	pool    *memory.Pool
	helpers *semaphore.Weighted
	metrics metrics

	recent     *lru.Cache[requestKey, *recent]
	ends       *lru.Cache[string, *sourceEnds]
	selections memo[selectionKey, catalog.Selection]
	conditions memo[conditionKey, plan.Expr]
}

// New returns an engine.
func New(env platform.Env, o Options) *Engine {
	o.Timeout, o.MemoryBytes = cmp.Or(o.Timeout, time.Minute), cmp.Or(o.MemoryBytes, 512<<20)
	e := &Engine{Options: o, env: env, cache: results.NewCache(env.Cache, env.Logger), slots: make(chan struct{}, max(8, 2*runtime.GOMAXPROCS(0)))}
	e.pool, e.helpers, e.metrics = memory.NewPool(o.MemoryBytes, cap(e.slots)), newHelpers(o.MemoryBytes), newMetrics(e)
	e.recent, _ = lru.New[requestKey, *recent](recentReplies) // only a size below 1 fails
	e.ends, _ = lru.New[string, *sourceEnds](len(env.Project.Sources) + recentReplies)
	e.selections, e.conditions = newMemo[selectionKey, catalog.Selection](), newMemo[conditionKey, plan.Expr]()
	return e
}

// Run fills the cache until ctx is done. It also keeps up with what the lake holds,
// so that a query seldom has to.
func (e *Engine) Run(ctx context.Context) {
	var following sync.WaitGroup
	following.Go(func() { retry.Forever(ctx, e.env.Logger, "follow the lake for queries", e.followLake) })
	e.cache.Run(ctx)
	following.Wait()
}

func (e *Engine) followLake(ctx context.Context) error {
	for _, s := range e.env.Project.Sources {
		if _, err := e.Archive.Holdings(ctx, s.Name); err != nil {
			return err
		}
	}
	retry.Sleep(ctx, 5*time.Second)
	return nil
}

// begin takes the view from which all of one answer is read.
func (e *Engine) begin(layer catalog.Layer) (reading, error) {
	view, err := catalog.Read(e.env.Ledger.State())
	if err != nil {
		return reading{}, err
	}
	project := view.Live.Plan
	return reading{Engine: e, view: view, project: project, zone: project.Zone, layer: layer, now: e.env.Now().UnixMicro()}, nil
}

// limited runs work in a free slot, within the limits of time and memory.
func (e *Engine) limited(ctx context.Context, work func(context.Context, *memory.Budget) error) error {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	select {
	case e.slots <- struct{}{}:
		defer func() { <-e.slots }()
	case <-ctx.Done():
		return diag.New(diag.Overloaded, "other queries kept the server busy for %s", e.Timeout).WithHint("try again, or add serving processes")
	}
	budget := e.pool.Open()
	defer budget.Close()
	err := work(ctx, budget)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return diag.New(diag.Timeout, "the query took over %s", e.Timeout).WithHint("ask for a shorter range of time, or for fewer columns")
	}
	return err
}
