package speed_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/dim"
	"github.com/tideline-data/tideline/ingest"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/platform"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/internal/storage/testenv"
	"github.com/tideline-data/tideline/models"
	"github.com/tideline-data/tideline/speed"
)

const visits = "{time: at, key: n, partitions: 3, columns: {n: bigint, who: text, at: timestamp}}"

// rig is ingest and the speed layer. The project's one model, dws_out, is published to the topic out.
type rig struct {
	t      *testing.T
	env    platform.Env
	events *ingest.Service
	speed  *speed.Service
	stop   func()
}

func project(t *testing.T, source, publish, model string) *plan.Project {
	p, err := models.LoadFS(fstest.MapFS{
		"tideline.yaml":      {Data: []byte("name: test\nsources:\n  ods_in: " + source + "\nmodels:\n  dws_out: {publish: " + publish + "}\n")},
		"models/dws_out.sql": {Data: []byte(model)},
	})
	require.NoError(t, err)
	return p
}

func newRig(t *testing.T, source, publish, model string) *rig {
	r := &rig{t: t, env: testenv.New(t, project(t, source, publish, model))}
	r.start()
	return r
}

func (r *rig) start() {
	env := testenv.Sibling(r.t, r.env)
	var err error
	r.events, err = ingest.New(r.t.Context(), env)
	require.NoError(r.t, err)
	r.speed = speed.New(env, r.events.Feed(), dim.New(env))
	require.NoError(r.t, r.speed.Deploy(r.t.Context()))
	ctx, cancel := context.WithCancel(r.t.Context())
	var loops sync.WaitGroup
	for _, run := range []func(context.Context) error{r.events.Run, r.speed.Run} {
		loops.Go(func() { assert.NoError(r.t, run(ctx)) })
	}
	r.stop = func() {
		cancel()
		loops.Wait()
	}
	r.t.Cleanup(r.stop)
	require.Eventually(r.t, func() bool { return r.speed.Wait(ctx) == nil }, time.Minute, 10*time.Millisecond, "the project was never deployed")
}

func (r *rig) send(events ...string) {
	report, err := r.events.Accept(r.t.Context(), "ods_in", "application/x-ndjson", strings.NewReader(strings.Join(events, "\n")))
	require.NoError(r.t, err)
	require.EqualValues(r.t, len(events), report.Accepted)
}

// published returns the topic's messages, once speed has caught up.
func (r *rig) published() []store.Record {
	require.NoError(r.t, r.speed.Wait(r.t.Context()))
	return testenv.Messages(r.t, r.env.Log, "out")
}

func (r *rig) values() (values []string) {
	for _, m := range r.published() {
		values = append(values, string(m.Value))
	}
	return values
}

func (r *rig) applied() map[string]string { return testenv.Applied(r.published()) }

func visit(n int, who, at string) string {
	return fmt.Sprintf(`{"n": %d, "who": %q, "at": "2025-03-01 %s"}`, n, who, at)
}

func TestAnAggregateIsPublishedAsUpserts(t *testing.T) {
	t.Parallel()
	r := newRig(t, visits, "out", `SELECT window_start, who, count(*) AS n FROM session(ods_in, "at", INTERVAL '30 minutes', who) GROUP BY 1, 2`)
	r.send(visit(1, "ann", "10:00"), visit(2, "ann", "11:00"), visit(3, "bob", "10:00"))
	require.Len(t, r.applied(), 3)
	r.stop()
	r.start()
	r.send(visit(4, "ann", "10:30"))
	want := map[string]string{
		`{"window_start":"2025-03-01T10:00:00Z","who":"ann"}`: `{"window_start":"2025-03-01T10:00:00Z","who":"ann","n":3}`,
		`{"window_start":"2025-03-01T10:00:00Z","who":"bob"}`: `{"window_start":"2025-03-01T10:00:00Z","who":"bob","n":1}`,
	}
	require.Equal(t, want, r.applied())

	before := len(r.published())
	require.NoError(t, r.speed.Replay(t.Context()))
	require.Equal(t, want, r.applied())
	require.Len(t, r.published(), before+len(want), "a replay sends the rows as they are, and none of their history")
}

func TestAChangedModelLeavesNoDeadKeyInItsTopic(t *testing.T) {
	t.Parallel()
	r := newRig(t, visits, "out", "SELECT who, count(*) AS n FROM ods_in GROUP BY 1")
	r.send(visit(1, "ann", "10:00"), visit(2, "ann", "11:00"), visit(3, "bob", "10:00"))
	require.Len(t, r.applied(), 2)
	r.stop()
	r.env.Project = project(t, visits, "out", "SELECT who, count(*) AS n FROM ods_in WHERE n < 2 GROUP BY 1")
	r.start()
	want := map[string]string{`{"who":"ann"}`: `{"who":"ann","n":1}`}
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Equal(c, want, r.applied()) }, time.Minute, 50*time.Millisecond)
}

func TestASourceThatHasLeftAJobHoldsUpNoHandOver(t *testing.T) {
	t.Parallel()
	withOther := func(model string) *plan.Project {
		p, err := models.LoadFS(fstest.MapFS{
			"tideline.yaml":        {Data: []byte("name: test\nsources:\n  ods_in: " + visits + "\n  ods_other: " + visits + "\nmodels:\n  dws_out: {publish: out}\n")},
			"models/dws_out.sql":   {Data: []byte("SELECT n FROM ods_other")},
			"models/dws_moved.sql": {Data: []byte(model)},
		})
		require.NoError(t, err)
		return p
	}
	r := &rig{t: t, env: testenv.New(t, withOther("SELECT count(*) AS n FROM ods_in"))}
	r.start()
	r.stop()
	r.env.Project = withOther("SELECT max(n) AS n FROM ods_in")
	r.start()
	r.send(visit(1, "ann", "10:00"))
	require.NoError(t, r.speed.Replay(t.Context()))
	require.Empty(t, r.published())
}

func TestEachChangeIsPublishedOnceAcrossRestarts(t *testing.T) {
	t.Parallel()
	r := newRig(t, `{format: debezium, time: at, id: [id], partitions: 1, columns: {id: bigint, at: timestamp, amount: "decimal(20,2)", note: text}}`,
		"{topic: out, key: [id]}", `SELECT id, "at", amount, note FROM ods_in WHERE id > 0`)
	change := func(id int, amount, note string) string {
		return fmt.Sprintf(`{"op": "c", "after": {"id": %d, "at": "2025-03-01 10:00", "amount": %s, "note": %s}}`, id, amount, note)
	}
	want := []string{`{"id":1,"at":"2025-03-01T10:00:00Z","amount":123456789012345678.90,"note":"a \"b\"\n"}`}
	r.send(change(0, "1", "null"), change(1, "123456789012345678.9", `"a \"b\"\n"`))
	require.Equal(t, want, r.values())
	r.stop()
	r.start()
	r.send(change(1, "2", "null"))
	want = append(want, `{"id":1,"at":"2025-03-01T10:00:00Z","amount":2.00,"note":null}`)
	require.Equal(t, want, r.values())
	r.send(`{"op": "d", "before": {"id": 1}}`)
	require.Equal(t, store.Record{Key: []byte(`{"id":1}`)}, store.Record{Key: r.published()[2].Key, Value: r.published()[2].Value})
}

func TestARebuildUnderTrafficPublishesEachRowOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, visits, "out", `SELECT a.n FROM ods_in a JOIN ods_in b ON a.who = b.who AND a.n < b.n`)
	want := map[string]bool{}
	pair := func() {
		n := 2 * len(want)
		r.send(visit(n, fmt.Sprint(n), "10:00"))
		r.send(visit(n+1, fmt.Sprint(n), "10:00"))
		want[fmt.Sprintf(`{"n":%d}`, n)] = true
	}
	for range 2 {
		pair()
		require.NoError(t, r.speed.Replay(t.Context()))
		rebuilt := make(chan error)
		go func() { rebuilt <- r.speed.Wait(t.Context()) }()
		for waiting := true; waiting; pair() {
			select {
			case err := <-rebuilt:
				require.NoError(t, err)
				waiting = false
			case <-time.After(5 * time.Millisecond):
			}
		}
	}
	require.Equal(t, slices.Sorted(maps.Keys(want)), slices.Sorted(slices.Values(r.values())))
}
