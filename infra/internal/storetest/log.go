package storetest

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// forever is a wait that a passing test never sits out.
const forever = time.Minute

// Log runs the contract of store.Log. one and other stand for two processes of
// a project that has no topics yet; they may be the same value. It leaves behind
// a user's topic with the name foreign.
func Log(t *testing.T, one, other store.Log, foreign string) {
	c := logContract{one, other, foreign}
	t.Run("topics", c.topics)
	t.Run("a topic grows", c.growth)
	t.Run("foreign topics", c.foreign)
	t.Run("records come back as written", c.records)
	t.Run("reads are paged", c.paging)
	t.Run("the largest record", c.largest)
	t.Run("concurrent appends keep their order", c.concurrent)
	t.Run("waiting readers wake", c.waiting)
	t.Run("trim", c.trim)
	t.Run("transactions", c.transactions)
	t.Run("a newer writer fences", c.fencing)
	t.Run("fencing during commits", c.fencingRace)
	t.Run("share", c.share)
	t.Run("a roll and a purge lose nothing", c.space)
}

type logContract struct {
	one, other   store.Log
	foreignTopic string
}

// Topic makes a topic that is deleted after the test, and returns its partitions.
func Topic(t testing.TB, log store.Log, n int) []store.Partition {
	t.Helper()
	name := Project()
	require.NoError(t, log.Create(t.Context(), store.Topic{Name: name, Partitions: n}))
	t.Cleanup(func() { require.NoError(t, log.Delete(context.Background(), name)) })
	partitions := make([]store.Partition, n)
	for i := range partitions {
		partitions[i] = store.Partition{Topic: name, Index: i}
	}
	return partitions
}

// Records returns a record without a key for each value.
func Records(p store.Partition, values ...string) []store.Record {
	records := make([]store.Record, len(values))
	for i, value := range values {
		records[i] = store.Record{Partition: p, Value: []byte(value)}
	}
	return records
}

// ReadAll reads from a partition's start to its end, in pages of maxBytes.
func ReadAll(t testing.TB, log store.Log, p store.Partition, maxBytes int) []store.Record {
	t.Helper()
	at, end, err := log.Bounds(t.Context(), p)
	require.NoError(t, err)
	var all []store.Record
	for at < end {
		records, next, err := log.Read(t.Context(), p, at, maxBytes, forever)
		require.NoError(t, err)
		require.Greater(t, next, at)
		for _, r := range records {
			require.True(t, at <= r.Offset && r.Offset < next, "offset %d is outside %d to %d", r.Offset, at, next)
			at = r.Offset + 1
		}
		all, at = append(all, records...), next
	}
	require.Equal(t, end, at)
	return all
}

// Values lists the records' values.
func Values(records []store.Record) []string {
	var values []string
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return values
}

func (c logContract) values(t *testing.T, p store.Partition) []string {
	t.Helper()
	return Values(ReadAll(t, c.other, p, 1<<20))
}

func (c logContract) growth(t *testing.T) {
	first, added := store.Partition{Topic: "grown"}, store.Partition{Topic: "grown", Index: 2}
	require.NoError(t, c.one.Create(t.Context(), store.Topic{Name: "grown", Partitions: 1}))
	require.NoError(t, c.one.Append(t.Context(), Records(first, "before")...))
	for _, grow := range []bool{false, true} {
		require.NoError(t, c.other.Create(t.Context(), store.Topic{Name: "grown", Partitions: 3, Grow: grow}))
		lineage, err := c.other.Lineage(t.Context(), "grown", false)
		require.NoError(t, err)
		require.Equal(t, grow, len(lineage.Epochs) == 3)
	}
	require.NoError(t, c.one.Append(t.Context(), append(Records(first, "after"), Records(added, "new")...)...))
	require.Equal(t, []string{"before", "after"}, c.values(t, first))
	require.Equal(t, []string{"new"}, c.values(t, added))
}

func (c logContract) topics(t *testing.T) {
	ctx, topic := t.Context(), store.Topic{Name: "订单 log", Partitions: 2, Compact: true}
	p := store.Partition{Topic: topic.Name, Index: 1}
	require.NoError(t, c.one.Create(ctx, topic))
	require.NoError(t, c.other.Create(ctx, topic))
	require.NoError(t, c.other.Create(ctx, store.Topic{Name: topic.Name, Partitions: 1}))
	require.NoError(t, c.one.Append(ctx, store.Record{Partition: p, Key: []byte("k"), Value: []byte("old")}))

	first, err := c.other.Lineage(ctx, topic.Name, false)
	require.NoError(t, err)
	require.Len(t, first.Epochs, 2)
	for read, surviving := range map[int64]int64{0: 0, 1: 1, 5: 1} {
		at, err := c.other.Surviving(ctx, p, first.Epochs[1], read)
		require.NoError(t, err)
		require.Equal(t, surviving, at)
	}

	require.NoError(t, c.one.Delete(ctx, topic.Name, "never made"))
	_, _, err = c.other.Read(ctx, p, 0, 1, 0)
	require.Equal(t, diag.NotFound, diag.KindOf(err))

	require.NoError(t, c.one.Create(ctx, topic))
	require.NoError(t, c.one.Append(ctx, store.Record{Partition: p, Key: []byte("other"), Value: []byte("new")}))
	require.Equal(t, []string{"new"}, c.values(t, p))
	second, err := c.other.Lineage(ctx, topic.Name, false)
	require.NoError(t, err)
	require.NotEqual(t, first.ID, second.ID)
	require.NoError(t, c.one.Delete(ctx, topic.Name))
}

func (c logContract) foreign(t *testing.T) {
	ctx, name := t.Context(), c.foreignTopic
	_, err := c.one.Foreign(ctx, name, 0)
	require.Equal(t, diag.NotFound, diag.KindOf(err))
	for _, create := range []int{2, 0, 5} {
		n, err := c.one.Foreign(ctx, name, create)
		require.NoError(t, err)
		require.Equal(t, 2, n)
	}
	limits, err := c.one.Limits(ctx, name)
	require.NoError(t, err)
	require.Equal(t, store.Limits{MaxRecordBytes: store.MaxRecordBytes}, limits)
	p := store.Partition{Topic: name, Index: 1, Foreign: true}
	require.NoError(t, c.one.Append(ctx, Records(p, "theirs")...))
	require.NoError(t, c.one.Delete(ctx, name), "which names a topic of the project")
	require.Equal(t, []string{"theirs"}, c.values(t, p))
}

func (c logContract) records(t *testing.T) {
	p := Topic(t, c.one, 2)
	written := []store.Record{
		{Partition: p[0], Key: []byte("k"), Value: []byte("v")},
		{Partition: p[0], Key: []byte("deleted")},
		{Partition: p[0], Key: []byte{}, Value: []byte{}},
		{Partition: p[0], Value: []byte{0, 255}},
	}
	require.NoError(t, c.one.Append(t.Context(), append(Records(p[1], "apart"), written...)...))
	require.NoError(t, c.one.Append(t.Context()))
	for i := range written {
		written[i].Offset = int64(i)
	}
	require.Equal(t, written, ReadAll(t, c.other, p[0], 1<<20))
	require.Equal(t, []string{"apart"}, c.values(t, p[1]))

	for _, wait := range []time.Duration{0, time.Nanosecond, 20 * time.Millisecond} {
		records, next, err := c.other.Read(t.Context(), p[0], 3, 1<<20, wait)
		require.NoError(t, err)
		require.Equal(t, written[3:], records)
		records, next, err = c.other.Read(t.Context(), p[0], next, 1<<20, wait)
		require.NoError(t, err)
		require.Empty(t, records)
		require.EqualValues(t, 4, next)
	}
	_, _, err := c.other.Read(t.Context(), p[0], 5, 1<<20, forever)
	require.Equal(t, diag.Corrupt, diag.KindOf(err), "an offset past the end means that records were lost")
}

func (c logContract) paging(t *testing.T) {
	p := Topic(t, c.one, 1)[0]
	var values []string
	for i := range 30 {
		values = append(values, fmt.Sprint(i, strings.Repeat("x", 100_000)))
	}
	require.NoError(t, c.one.Append(t.Context(), Records(p, values...)...))
	for maxBytes, most := range map[int]int{1: 1, 250_000: 3} {
		records, _, err := c.other.Read(t.Context(), p, 0, maxBytes, 0)
		require.NoError(t, err)
		require.True(t, 1 <= len(records) && len(records) <= most, "%d records for %d bytes", len(records), maxBytes)
		require.True(t, strings.Join(values, "") == strings.Join(Values(ReadAll(t, c.other, p, maxBytes)), ""))
	}
}

func (c logContract) largest(t *testing.T) {
	p, value := Topic(t, c.one, 1)[0], noise(store.MaxRecordBytes+1)
	require.Equal(t, store.MaxRecordBytes, c.one.MaxRecordBytes())
	require.Equal(t, diag.TooLarge, diag.KindOf(c.one.Append(t.Context(), store.Record{Partition: p, Value: value})))
	require.NoError(t, c.one.Append(t.Context(), Records(p, "before", string(value[1:]), "after")...))
	records := ReadAll(t, c.other, p, 1000)
	require.Len(t, records, 3)
	require.True(t, bytes.Equal(value[1:], records[1].Value))
}

func (c logContract) concurrent(t *testing.T) {
	const writers, each = 20, 10
	p := Topic(t, c.one, 1)[0]
	var group errgroup.Group
	for w := range writers {
		group.Go(func() (err error) {
			for i := 0; i < each && err == nil; i++ {
				err = c.one.Append(t.Context(), store.Record{Partition: p, Key: []byte{byte(w)}, Value: []byte{byte(i)}})
			}
			return err
		})
	}
	require.NoError(t, group.Wait())
	records := ReadAll(t, c.other, p, 1<<20)
	require.Len(t, records, writers*each)
	var next [writers]byte
	for _, r := range records {
		require.Equal(t, next[r.Key[0]], r.Value[0])
		next[r.Key[0]]++
	}
}

func (c logContract) waiting(t *testing.T) {
	partitions := Topic(t, c.one, 12)
	var readers errgroup.Group
	for i := range 3 * len(partitions) {
		readers.Go(func() error {
			records, _, err := c.other.Read(t.Context(), partitions[i/3], 0, 1<<20, forever)
			if err == nil && (len(records) != 1 || string(records[0].Value) != fmt.Sprint(i/3)) {
				return fmt.Errorf("a reader of partition %d got %q", i/3, Values(records))
			}
			for _, r := range records {
				clear(r.Value) // each reader owns its bytes
			}
			return err
		})
	}
	for i, p := range partitions {
		require.NoError(t, c.other.Append(t.Context(), Records(p, fmt.Sprint(i))...))
	}
	require.NoError(t, readers.Wait())

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, _, err := c.other.Read(ctx, partitions[0], 1, 1<<20, forever)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func (c logContract) trim(t *testing.T) {
	ctx, p := t.Context(), Topic(t, c.one, 1)[0]
	require.NoError(t, c.one.Append(ctx, Records(p, "a", "b", "c")...))
	require.NoError(t, c.one.Trim(ctx, p, 2))
	require.NoError(t, c.one.Trim(ctx, p, 1))
	require.Equal(t, []string{"c"}, c.values(t, p))
	for _, wait := range []time.Duration{0, forever} {
		_, _, err := c.other.Read(ctx, p, 1, 1<<20, wait)
		require.ErrorIs(t, err, store.ErrTrimmed)
	}
	require.NoError(t, c.one.Trim(ctx, p, 100))
	require.NoError(t, c.one.Append(ctx, Records(p, "d")...))
	require.Equal(t, []store.Record{{Partition: p, Offset: 3, Value: []byte("d")}}, ReadAll(t, c.other, p, 1<<20))
}
