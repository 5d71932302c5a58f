//go:build chaos

package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/models/examples/traffic"
)

// run is the load, and the watch kept on the answers, while faults are injected.
type run struct {
	t        *testing.T
	random   *rand.Rand
	front    *harness.Server
	load     *load
	stopLoad func()
	counts   []*count
	failure  func() error // the first that the load or the watch has met
	// strays are the stray payments that are in place.
	strays    []event
	lastStray int64
	raises    int // of the sources' partitions
}

// count is a total that may never fall, nor pass the number of events sent.
type count struct {
	table, column, layer string
	events               func(history) []event
	// prompt means that it follows the events, and that the faults wait for it to.
	prompt bool
	seen   atomic.Int64
}

func begin(t *testing.T, front *harness.Server, doors ...string) *run {
	zone, err := calendar.LoadZone("Asia/Shanghai")
	require.NoError(t, err)
	ctx, fail := context.WithCancelCause(t.Context())
	r := &run{
		t: t, random: rand.New(rand.NewPCG(*seed, 1)), front: front, load: newLoad(zone, doors),
		failure: func() error { return context.Cause(ctx) },
		counts: []*count{
			{table: "dws_category_day", column: "orders", layer: "speed", events: history.orders, prompt: true},
			{table: "dws_buyer_day", column: "payments", layer: "speed", events: history.paid, prompt: true},
			{table: "dws_visits", column: "views", layer: "speed", events: history.views},
			{table: "dws_balance", column: "orders", layer: "merged", events: history.orders},
			{table: "dws_drift", column: "drift", layer: "merged", events: func(history) []event { return nil }},
			{table: "dws_category_day", column: "orders", layer: "batch", events: history.orders},
			{table: "dws_strays", column: "strays", layer: "merged", events: func(history) []event { return make([]event, strays) }},
		},
	}
	for name, rows := range traffic.Snapshots(r.load.first) {
		_, err := r.load.post(ctx, fmt.Sprintf("/v1/dimensions/%s/snapshots?day=%s", name, r.load.first), "text/csv", rows)
		require.NoError(t, err)
	}
	var sending, watching sync.WaitGroup
	loading, stop := context.WithCancel(ctx)
	r.stopLoad = func() { stop(); sending.Wait() }
	sending.Go(func() {
		if err := r.load.run(ctx, loading); err != nil {
			fail(err)
		}
	})
	watching.Go(func() {
		for i := 0; retry.Sleep(ctx, 150*time.Millisecond); i++ {
			if err := r.look(ctx, r.counts[i%len(r.counts)]); err != nil {
				fail(err)
			}
		}
	})
	t.Cleanup(func() { r.stopLoad(); watching.Wait() })
	r.awaitProgress()
	r.addStrays(r.counts[len(r.counts)-1])
	return r
}

// look reads a count. No answer is allowed during faults, but a wrong one never.
func (r *run) look(ctx context.Context, c *count) error {
	query := fmt.Sprintf("%s?by=&select=%s&layer=%s", c.table, c.column, c.layer)
	status, reply, err := request(ctx, http.MethodGet, r.front.URL()+"/v1/tables/"+query, http.Header{}, nil)
	if err != nil || busy(status) {
		return nil
	}
	var answer struct{ Rows []map[string]int64 }
	if err := json.Unmarshal(reply, &answer); err != nil || status != http.StatusOK {
		return fmt.Errorf("%s: status %d: %s", query, status, reply)
	}
	var n int64
	for _, row := range answer.Rows {
		n += row[c.column]
	}
	if before := c.seen.Swap(n); n < before {
		return fmt.Errorf("%s fell from %d to %d: %s", query, before, n, reply)
	} else if n == before {
		return nil
	}
	if sent := len(c.events(r.load.read(r.load.offered))); n > int64(sent) {
		return fmt.Errorf("%s is %d, but only %d were sent", query, n, sent)
	}
	return nil
}

// awaitProgress returns once speed shows more than has been acknowledged so far.
func (r *run) awaitProgress() {
	acknowledged := r.load.read(r.load.acknowledged)
	for _, c := range r.counts {
		if c.prompt {
			goal := int64(len(c.events(acknowledged)))
			r.await(fmt.Sprintf("%s to pass %d %s", c.table, goal, c.column), func() bool { return c.seen.Load() > goal })
		}
	}
}

func (r *run) await(what string, done func() bool) {
	for deadline := time.Now().Add(stallTimeout); !done(); time.Sleep(20 * time.Millisecond) {
		require.NoError(r.t, r.failure())
		if time.Now().After(deadline) {
			r.t.Fatalf("stalled: waited %s for %s\n%s", stallTimeout, what, r.front.Try("status").Stdout)
		}
	}
}

// pause sleeps for a random time up to limit.
func (r *run) pause(limit time.Duration) { time.Sleep(time.Duration(r.random.Int64N(int64(limit)))) }
