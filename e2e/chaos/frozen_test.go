//go:build chaos

package chaos

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
	"github.com/tideline-data/tideline/internal/storage/store"
)

func TestAGroupGetsPastAFrozenCoordinator(t *testing.T) {
	stack := ownKafka(t, harness.NewCluster, "")
	var members sync.WaitGroup
	join := func() (running *atomic.Int32, leave func()) {
		log, running := openLog(t, stack, "frozen"), new(atomic.Int32)
		ctx, leave := context.WithCancel(t.Context())
		members.Go(func() {
			assert.NoError(t, log.Share(ctx, "work", 2, func(ctx context.Context, _ int) {
				running.Add(1)
				<-ctx.Done()
				running.Add(-1)
			}))
		})
		return running, leave
	}
	staying, _ := join()
	leaving, leave := join()
	t.Cleanup(members.Wait)
	require.Eventually(t, func() bool { return staying.Load() == 1 && leaving.Load() == 1 }, stallTimeout, 50*time.Millisecond)

	administer(t, stack, func(admin sarama.ClusterAdmin) {
		coordinator, err := admin.Coordinator("frozen.share.v1.work.2")
		require.NoError(t, err)
		t.Cleanup(stack.Freeze(nodeProcess("kafka/broker", int(coordinator.ID()))))
	})
	leave()
	require.Eventually(t, func() bool { return staying.Load() == 2 }, stallTimeout/2, 50*time.Millisecond)
}

func TestCallsWithShortDeadlinesGetPastAFrozenLeader(t *testing.T) {
	stack := ownKafka(t, harness.NewCluster, "")
	log := openLog(t, stack, "frozen")
	require.NoError(t, log.Create(t.Context(), store.Topic{Name: "events", Partitions: 3}))
	allAnswer := func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for p := range 3 {
			if _, _, err := log.Bounds(ctx, store.Partition{Topic: "events", Index: p}); err != nil {
				return false
			}
		}
		return true
	}
	require.Eventually(t, allAnswer, stallTimeout, 50*time.Millisecond)
	t.Cleanup(stack.Freeze(nodeProcess("kafka/broker", 2)))
	require.False(t, allAnswer(), "each broker leads a partition")
	require.Eventually(t, allAnswer, stallTimeout/2, 50*time.Millisecond)
}
