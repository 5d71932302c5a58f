package testenv

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/storage/store"
)

// Messages returns what a user's topic holds, partition by partition.
func Messages(t testing.TB, log store.Log, topic string) (messages []store.Record) {
	t.Helper()
	partitions, err := log.Foreign(t.Context(), topic, 0)
	require.NoError(t, err)
	for i := range partitions {
		p := store.Partition{Topic: topic, Index: i, Foreign: true}
		at, end, err := log.Bounds(t.Context(), p)
		for err == nil && at < end {
			var records []store.Record
			records, at, err = log.Read(t.Context(), p, at, 1<<20, time.Second)
			messages = append(messages, records...)
		}
		require.NoError(t, err)
	}
	return messages
}

// Applied returns, by key, what a consumer holds that applies upserts and tombstones.
func Applied(messages []store.Record) map[string]string {
	rows := map[string]string{}
	for _, m := range messages {
		if rows[string(m.Key)] = string(m.Value); m.Value == nil {
			delete(rows, string(m.Key))
		}
	}
	return rows
}
