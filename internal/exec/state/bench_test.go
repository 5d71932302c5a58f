package state

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/stretchr/testify/require"
)

const (
	benchMemory = 128 << 20
	benchBatch  = 1024
	benchValue  = "a row of forty bytes, as orders might be"
)

// multiset is what the benchmarks ask of a table.
type multiset interface {
	Add(key string, e Entry) error
	Prefetch(keys []string, from, to int64)
	Ascend(key string, from, to int64, visit func(Entry) bool) error
}

// engine opens two tables, and returns them with a function that commits.
type engine func(b *testing.B) (left, right multiset, commit func())

func openRuns(b *testing.B) (left, right multiset, commit func()) {
	s := new(topic).open(b, Options{Dir: b.TempDir(), Memory: benchMemory}, defaultLimits)
	return s.Table("left"), s.Table("right"), func() {
		require.NoError(b, s.Changes(func(_, _ []byte) {}))
		require.NoError(b, s.Committed(func() (int64, error) { return 1, nil }))
	}
}

// pebbleTable gives Pebble an easier job: it has no changelog or write-ahead log, and sums no weights.
type pebbleTable struct {
	b      *testing.B
	db     *pebble.DB
	batch  *pebble.Batch
	rows   *pebble.Iterator
	buffer []byte
}

func openPebble(b *testing.B) (left, right multiset, commit func()) {
	open := func() multiset {
		comparer := *pebble.DefaultComparer
		comparer.Name, comparer.Split = "prefix", func(key []byte) int { return min(len(key), 8) }
		o := &pebble.Options{DisableWAL: true, MemTableSize: benchMemory / 8, CacheSize: benchMemory / 2, Comparer: &comparer}
		o.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
		o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
		db, err := pebble.Open(b.TempDir(), o)
		require.NoError(b, err)
		t := &pebbleTable{b: b, db: db, batch: db.NewBatch()}
		t.rows, err = db.NewIter(nil)
		require.NoError(b, err)
		b.Cleanup(func() {
			require.NoError(b, t.rows.Close())
			require.NoError(b, db.Close())
		})
		return t
	}
	return open(), open(), func() {}
}

func (t *pebbleTable) Add(key string, e Entry) error {
	t.buffer = append(binary.BigEndian.AppendUint64(append(t.buffer[:0], key...), uint64(e.Time)), e.Value...)
	if e.Weight < 0 {
		return t.batch.Delete(t.buffer, nil)
	}
	return t.batch.Set(t.buffer, nil, nil)
}

func (t *pebbleTable) Prefetch([]string, int64, int64) {
	require.NoError(t.b, t.batch.Commit(pebble.NoSync))
	t.batch.Reset()
	require.NoError(t.b, t.rows.Close())
	var err error
	t.rows, err = t.db.NewIter(nil)
	require.NoError(t.b, err)
}

func (t *pebbleTable) Ascend(key string, from, to int64, visit func(Entry) bool) error {
	t.buffer = binary.BigEndian.AppendUint64(append(t.buffer[:0], key...), uint64(from))
	for ok := t.rows.SeekPrefixGE(t.buffer); ok; ok = t.rows.Next() {
		k := t.rows.Key()
		if at := int64(binary.BigEndian.Uint64(k[8:])); at > to || !visit(Entry{at, view(k[16:]), 1}) {
			break
		}
	}
	return t.rows.Error()
}

// keysOf fills keys with scattered 8-byte keys for the ids that id gives.
func keysOf(keys []string, id func(i int) int) {
	buffer := make([]byte, 0, 8*len(keys))
	for i := range keys {
		buffer = binary.BigEndian.AppendUint64(buffer, uint64(id(i))*0x9E3779B97F4A7C15)
		keys[i] = view(buffer[8*i:])
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// eachEngine reports CPU time, which counts merges in the background.
func eachEngine(b *testing.B, work func(b *testing.B, open engine, rows int)) {
	for _, e := range []struct {
		name string
		open engine
	}{{"runs", openRuns}, {"pebble", openPebble}} {
		for _, rows := range []int{200_000, 2_000_000, 5_000_000} {
			b.Run(fmt.Sprintf("%s/%d", e.name, rows), func(b *testing.B) {
				start := cpuTime(b)
				for b.Loop() {
					work(b, e.open, rows)
				}
				b.ReportMetric(float64(cpuTime(b)-start)/float64(b.N*rows), "cpu-ns/row")
			})
		}
	}
}

// join matches each payment with one of the last 5,000 orders, looking back over so many rows.
func join(b *testing.B, open engine, rows int, within int64) {
	orders, payments, commit := open(b)
	random, keys, matches := rand.New(rand.NewPCG(1, 1)), make([]string, benchBatch), 0
	count := func(Entry) bool { matches++; return true }
	side := func(own, other multiset, now int64) {
		from := max(now-within, 0)
		var err error
		other.Prefetch(keys, from, math.MaxInt64)
		for i := 0; err == nil && i < len(keys); i++ {
			if err = own.Add(keys[i], Entry{now + int64(i), benchValue, 1}); err == nil {
				err = other.Ascend(keys[i], from, math.MaxInt64, count)
			}
		}
		require.NoError(b, err)
	}
	done := 0
	for ; done < rows/2; done += benchBatch {
		keysOf(keys, func(i int) int { return done + i })
		side(orders, payments, int64(done))
		keysOf(keys, func(i int) int { return max(done+i-random.IntN(5000), 0) })
		side(payments, orders, int64(done))
		if done%(16*benchBatch) == 0 {
			commit()
		}
	}
	require.Equal(b, done, matches)
}

func BenchmarkIntervalJoin(b *testing.B) {
	eachEngine(b, func(b *testing.B, open engine, rows int) { join(b, open, rows, int64(min(rows, 100_000))) })
}

func BenchmarkUnboundedJoin(b *testing.B) {
	eachEngine(b, func(b *testing.B, open engine, rows int) { join(b, open, rows, math.MaxInt64) })
}

// BenchmarkUpdates replaces the entries of keys picked evenly, four times each on average.
func BenchmarkUpdates(b *testing.B) {
	eachEngine(b, func(b *testing.B, open engine, rows int) {
		table, _, commit := open(b)
		random, keys := rand.New(rand.NewPCG(1, 1)), make([]string, benchBatch)
		var old Entry
		first := func(e Entry) bool { old = Entry{e.Time, benchValue, -1}; return false }
		for done := 0; done < rows; done += benchBatch {
			keysOf(keys, func(int) int { return random.IntN(rows / 4) })
			var err error
			table.Prefetch(keys, 0, math.MaxInt64)
			for i := 0; err == nil && i < len(keys); i++ {
				old.Weight = 0
				if err = table.Ascend(keys[i], 0, math.MaxInt64, first); err == nil && old.Weight != 0 {
					err = table.Add(keys[i], old)
				}
				if err == nil {
					err = table.Add(keys[i], Entry{int64(done + i), benchValue, 1})
				}
			}
			require.NoError(b, err)
			if done%(32*benchBatch) == 0 {
				commit()
			}
		}
	})
}

// BenchmarkHotKey adds to one key, slightly out of order, and reads the entry next to each.
func BenchmarkHotKey(b *testing.B) {
	eachEngine(b, func(b *testing.B, open engine, rows int) {
		table, _, commit := open(b)
		random := rand.New(rand.NewPCG(1, 1))
		for done := 0; done < rows; done += benchBatch {
			var err error
			table.Prefetch(nil, 0, 0)
			for i := 0; err == nil && i < benchBatch; i++ {
				at := int64(done + i + random.IntN(1000))
				if err = table.Ascend("eightkey", at, math.MaxInt64, func(Entry) bool { return false }); err == nil {
					err = table.Add("eightkey", Entry{at, benchValue, 1})
				}
			}
			require.NoError(b, err)
			if done%(32*benchBatch) == 0 {
				commit()
			}
		}
	})
}
