package ingest_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/storage/platform"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// fenceCounter counts the writers that are opened.
type fenceCounter struct {
	store.Log
	fences *atomic.Int64
}

func (l fenceCounter) Writer(ctx context.Context, name string) (store.Writer, error) {
	l.fences.Add(1)
	return l.Log.Writer(ctx, name)
}

// replicas returns three processes that have sent events 0 to 89 in turn, each event with its number as the key.
func replicas(t *testing.T, fences *atomic.Int64) []*rig {
	r := newRig(t, project(2, keyed), func(env *platform.Env) { env.Log = fenceCounter{env.Log, fences} })
	all := []*rig{r, r.sibling(), r.sibling()}
	for id := range 90 {
		require.NoError(t, all[id%3].postEvent(id))
	}
	return all
}

func (r *rig) postEvent(id int) error {
	report, err := r.post(fmt.Sprint(id), strings.NewReader(events(id, id+1)))
	if err == nil && report.Accepted != 1 {
		return fmt.Errorf("the report for event %d is %+v", id, report)
	}
	return err
}

func TestReplicasTakeKeyedRequestsWithoutFencingEachOther(t *testing.T) {
	var fences atomic.Int64
	all := replicas(t, &fences)
	settled := fences.Load()
	for id := 90; id < 150; id++ {
		require.NoError(t, all[id%3].postEvent(id))
	}
	for id := range 150 { // again, elsewhere
		require.NoError(t, all[(id+1)%3].postEvent(id))
	}
	require.Equal(t, settled, fences.Load())
	require.Equal(t, numbers(0, 150), all[0].logged("id"))
}

func TestAKeySentToAllReplicasAtOnceCountsOnce(t *testing.T) {
	all := replicas(t, new(atomic.Int64))
	for id := 90; id < 120; id++ {
		together(t, 3, func(i int) error { return all[i].postEvent(id) })
	}
	require.Equal(t, numbers(0, 120), all[0].logged("id"))
}

func TestClaimsLastAsLongAsKeysDo(t *testing.T) {
	all := replicas(t, new(atomic.Int64))
	r := all[0]
	r.pass(23 * time.Hour)
	require.NoError(t, r.sibling().postEvent(89))
	require.Equal(t, numbers(0, 90), r.logged("id"))

	r.pass(27 * time.Hour)
	require.NoError(t, all[1].postEvent(89))
	require.NoError(t, all[2].postEvent(89))
	require.Len(t, r.logged("id"), 91)
	start, end, err := r.env.Log.Bounds(t.Context(), store.Partition{Topic: "claims.ods.v1"})
	require.NoError(t, err)
	require.EqualValues(t, 2, end-start, "older claims are trimmed")
}
