package state

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func temporary(t testing.TB, memory int) *Store {
	s, err := OpenTemporary(Options{Dir: t.TempDir(), Memory: memory})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// fill adds a weight to the entries of keys from one number up to another.
func fill(t testing.TB, table *Table, from, to int, value string, weight int64) {
	for i := from; i < to; i++ {
		if err := table.Add(fmt.Sprint("key", i), Entry{int64(i), value, weight}); err != nil {
			t.Fatal(err)
		}
	}
}

// settle waits for a table's merges.
func settle(t testing.TB, table *Table) {
	for require.NoError(t, table.compact()); len(table.merges) > 0; require.NoError(t, table.compact()) {
		<-table.merges[0].done
	}
}

func TestHotKeyAcrossManyBlocks(t *testing.T) {
	const times, perTime = 20_000, 3
	table := temporary(t, 1<<20).Table("t")
	fill(t, table, 0, 10_000, "around it", 1)
	value := func(i int) string { return fmt.Sprint(i, strings.Repeat("-", 50)) }
	for i := range times * perTime {
		require.NoError(t, table.Add("hot", Entry{int64(i * 7919 % times), value(i / times), 1}))
	}
	for _, merged := range []bool{false, true} {
		if merged {
			settle(t, table)
			require.NoError(t, table.mergeAll())
			settle(t, table)
			require.Len(t, table.runs, 1)
			require.Greater(t, len(table.runs[0].sections), 10)
		}
		for from := int64(0); from < times; from += 373 {
			to := min(from+900, times-1)
			var up, down []Entry
			require.NoError(t, table.Ascend("hot", from, to, func(e Entry) bool { up = append(up, e); return true }))
			require.NoError(t, table.Descend("hot", from, to, func(e Entry) bool { down = append(down, e); return true }))
			require.Len(t, up, int(to-from+1)*perTime)
			require.Len(t, down, len(up))
			for i := range up {
				if want := (Entry{from + int64(i/perTime), value(i % perTime), 1}); up[i] != want || down[len(up)-1-i] != want {
					t.Fatalf("entry %d from time %d: %v and %v, not %v", i, from, up[i], down[len(up)-1-i], want)
				}
			}
		}
		for i := range 10_000 {
			require.Equal(t, []Entry{{int64(i), "around it", 1}}, all(t, table, fmt.Sprint("key", i)))
		}
	}
}

func TestKeysThatShareAHashStayApart(t *testing.T) {
	table := temporary(t, 1<<20).Table("t")
	require.NoError(t, table.Add("a", Entry{1, "x", 1}))
	table.mem.add(hashKey("a"), "b", Entry{1, "x", -1})
	table.mem.add(hashKey("a")^1, "c", Entry{1, "x", -1})
	require.Equal(t, []Entry{{1, "x", 1}}, all(t, table, "a"))
}

func TestATableCannotChangeDuringItsVisit(t *testing.T) {
	s := temporary(t, 1<<20)
	table := s.Table("t")
	fill(t, table, 0, 1, "", 1)
	var add, drop error
	require.NoError(t, table.Ascend("key0", 0, 0, func(e Entry) bool { add, drop = table.Add("k", e), s.Drop("t"); return true }))
	require.ErrorIs(t, add, errVisiting)
	require.ErrorIs(t, drop, errVisiting)
}

func TestCancelledRowsLeaveTheDisk(t *testing.T) {
	table := temporary(t, 256<<10).Table("t")
	for round := range 20 {
		fill(t, table, 0, 5000, fmt.Sprint(round), 1)
		if round > 0 {
			fill(t, table, 0, 5000, fmt.Sprint(round-1), -1)
		}
		settle(t, table)
	}
	total, _ := sumSizes(table.runs)
	// Of 195,000 rows written, 5,000 are live. How many others remain depends on when merges ended:
	// removals may be a quarter of the table, besides those in its largest run.
	require.Less(t, total.rows, int64(6*5000))
}

func TestAQueueDoesNotKeepReadingWhatWasTaken(t *testing.T) {
	const n = 20_000
	table := temporary(t, 1<<20).Table("t")
	for i := range int64(n) {
		require.NoError(t, table.Add("", Entry{i, "", 1}))
	}
	require.NoError(t, table.flush())
	var passed int64
	for i := range int64(n / 4) {
		var head Entry
		before := table.cancelled
		require.NoError(t, table.Ascend("", 0, n, func(e Entry) bool { head = e; return false }))
		require.Equal(t, i, head.Time)
		passed += max(table.cancelled-before, 0)
		require.NoError(t, table.Add("", Entry{i, "", -1}))
		settle(t, table)
	}
	require.Less(t, passed, int64(n/4*n/4/2/5), "a fifth of passing them all each time")
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestStoresShareTheirBudget(t *testing.T) {
	const budget, rows = 4 << 20, 60_000
	defer SetSharedMemory(shared.limit.Load())
	SetSharedMemory(budget)
	before := liveHeap()
	var tables []*Table
	for range 4 {
		s := temporary(t, 0)
		tables = append(tables, s.Table("a"), s.Table("b"))
	}
	for _, table := range tables {
		fill(t, table, 0, rows, benchValue, 1)
		for i := 0; i < rows; i += 100 {
			require.Len(t, all(t, table, fmt.Sprint("key", i)), 1)
		}
		settle(t, table)
	}
	require.Less(t, liveHeap()-before, budget+budget/4, "they hold %d bytes of rows", 8*tables[0].Bytes())
	for _, table := range tables {
		require.NoError(t, table.store.Close())
		files, err := os.ReadDir(table.store.folder.path)
		require.NoError(t, err)
		require.Empty(t, files)
	}
	require.Zero(t, shared.used.Load())
}

func TestAllocations(t *testing.T) {
	table := temporary(t, 64<<20).Table("t")
	keys := make([]string, 1000)
	keysOf(keys, func(i int) int { return i })
	now, found := int64(0), 0
	round := func() {
		now++
		var err error
		table.Prefetch(keys, 0, math.MaxInt64)
		for i := 0; err == nil && i < len(keys); i++ {
			if err = table.Add(keys[i], Entry{now, benchValue, 1}); err == nil {
				err = table.Descend(keys[i], 0, math.MaxInt64, func(Entry) bool { found++; return false })
			}
		}
		require.NoError(t, err)
	}
	require.Less(t, testing.AllocsPerRun(20, round), 20.0, "for a thousand rows in memory")
	require.NoError(t, table.flush())
	require.Less(t, testing.AllocsPerRun(20, round), 20.0, "for a thousand rows that are on disk too")
	require.Equal(t, int(now)*len(keys), found)
}

func folderBytes(t testing.TB, dir string) (n int64) {
	files, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	for _, name := range files {
		info, err := os.Stat(name)
		require.NoError(t, err)
		n += info.Size()
	}
	return n
}
