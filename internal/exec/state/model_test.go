package state

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// topic is a compacted log, with a hole after each transaction as Kafka has.
type topic struct {
	records []record
	end     int64
	read    int // bytes
}

type record struct {
	offset     int64
	key, value []byte
}

func (l *topic) append(records []record) {
	for _, r := range records {
		l.records = append(l.records, record{l.end, r.key, r.value})
		l.end++
	}
	l.end++
}

// compact removes the superseded records that drop picks, and tombstones with nothing left to delete.
func (l *topic) compact(drop func() bool) {
	latest, kept := map[string]int64{}, map[string]bool{}
	for _, r := range l.records {
		latest[string(r.key)] = r.offset
	}
	l.records = slices.DeleteFunc(l.records, func(r record) bool {
		gone := (r.offset < latest[string(r.key)] || r.value == nil && !kept[string(r.key)]) && drop()
		kept[string(r.key)] = kept[string(r.key)] || !gone
		return gone
	})
}

func always() bool { return true }

func (l *topic) bytes() (n int) {
	for _, r := range l.records {
		n += len(r.key) + len(r.value)
	}
	return n
}

func changes(t testing.TB, s *Store) (records []record) {
	require.NoError(t, s.Changes(func(key, value []byte) {
		require.LessOrEqual(t, len(key)+len(value), 512<<10)
		records = append(records, record{key: key, value: value})
	}))
	return records
}

func (l *topic) commit(t testing.TB, s *Store) {
	l.append(changes(t, s))
	require.NoError(t, s.Committed(func() (int64, error) { return l.end, nil }))
}

// drain commits until the store has no upkeep left.
func (l *topic) drain(t testing.TB, s *Store) {
	for s.PendingBytes() > 0 {
		l.commit(t, s)
	}
}

func (l *topic) apply(s *Store) error {
	from := s.Offset()
	for _, r := range l.records {
		if r.offset >= from {
			l.read += len(r.key) + len(r.value)
			if err := s.Apply(r.key, r.value); err != nil {
				return err
			}
		}
	}
	return s.Restored(l.end)
}

func (l *topic) open(t testing.TB, o Options, limits limits) *Store {
	s, err := Open(o)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	s.limits = limits
	if err = l.apply(s); errors.Is(err, ErrStale) {
		err = l.apply(s)
	}
	require.NoError(t, err)
	return s
}

var smallLimits = limits{sweepSlack: 2 << 10, sweepStep: 1 << 10, purgeStep: 4 << 10, saveBytes: 8 << 10}

// model is what a store should hold.
type model struct {
	tables     map[string]map[fact]int64
	checkpoint string
}

type fact struct {
	key   string
	time  int64
	value string
}

func (m model) clone() model {
	c := model{map[string]map[fact]int64{}, m.checkpoint}
	for name, facts := range m.tables {
		c.tables[name] = maps.Clone(facts)
	}
	return c
}

func (m model) entries(table, key string, from, to int64) (entries []Entry) {
	for f, weight := range m.tables[table] {
		if f.key == key && from <= f.time && f.time <= to {
			entries = append(entries, Entry{f.time, f.value, weight})
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Value, b.Value)) })
	return entries
}

func all(t testing.TB, table *Table, key string) (entries []Entry) {
	require.NoError(t, table.Ascend(key, math.MinInt64, math.MaxInt64, func(e Entry) bool {
		entries = append(entries, e)
		return true
	}))
	return entries
}

// history drives a store and its model with the same random steps.
type history struct {
	*testing.T
	*rand.Rand
	log            topic
	dirs           []string
	store          *Store
	now, committed model
	added          []fact
	swept          bool // whether any commit has ended a sweep
}

const historyKeys = 40

func (h *history) key() string {
	if h.IntN(3) == 0 {
		return "" // hot
	}
	return fmt.Sprint("key", h.IntN(historyKeys))
}

func (h *history) table() (string, *Table) {
	name := fmt.Sprint("table", h.IntN(3))
	if h.now.tables[name] == nil {
		h.now.tables[name] = map[fact]int64{}
	}
	return name, h.store.Table(name)
}

func (h *history) add(name string, table *Table) {
	f := fact{h.key(), []int64{0, 0, h.Int64N(50) - 25, math.MinInt64, math.MaxInt64}[h.IntN(5)], fmt.Sprint(h.IntN(30))}
	f.value = strings.Repeat(f.value, []int{0, 1, 1, 20, 200}[h.IntN(5)])
	weight := []int64{1, 1, 1, -1, 300, 0}[h.IntN(6)]
	if len(h.added) > 0 && h.IntN(3) > 0 {
		f = h.added[len(h.added)-1-h.IntN(min(len(h.added), 300))]
		weight = cmp.Or(-h.now.tables[name][f], weight)
	}
	h.added = append(h.added, f)
	require.NoError(h, table.Add(f.key, Entry{f.time, f.value, weight}))
	if h.now.tables[name][f] += weight; h.now.tables[name][f] == 0 {
		delete(h.now.tables[name], f)
	}
}

// read checks a range, and uses the other tables from inside the visit.
func (h *history) read(nested bool) {
	name, table := h.table()
	key, from, to, limit := h.key(), h.Int64N(60)-40, h.Int64N(60)-20, 1+h.IntN(100)
	want, read := h.now.entries(name, key, from, to), table.Ascend
	if h.IntN(2) == 0 {
		slices.Reverse(want)
		read = table.Descend
	}
	table.Prefetch([]string{key, "other"}, from, to)
	var got []Entry
	require.NoError(h, read(key, from, to, func(e Entry) bool {
		got = append(got, e)
		if nested {
			if other, table := h.table(); other != name {
				h.add(other, table)
			} else if h.IntN(4) == 0 {
				h.read(false)
			}
		}
		return len(got) < limit
	}))
	require.Equal(h, want[:min(limit, len(want))], got)
}

// commit may crash before the transaction, or between it and Committed.
func (h *history) commit() {
	before, records := h.log.end, changes(h, h.store)
	crash := h.IntN(25)
	if crash != 0 {
		h.log.append(records)
		h.committed = h.now.clone()
		h.swept = h.swept || slices.ContainsFunc(records, func(r record) bool {
			return len(r.key) > 1 && len(r.value) > 0 && r.value[0]&flagSweepEnd != 0
		})
	}
	if crash <= 1 {
		h.restart()
		return
	}
	require.NoError(h, h.store.Committed(func() (int64, error) { return []int64{before, h.log.end}[h.IntN(2)], nil }))
}

// restart goes on in any of the folders, of which some are long out of date.
func (h *history) restart() {
	dir := h.dirs[max(0, h.IntN(2*len(h.dirs))-len(h.dirs))]
	if h.store != nil {
		// What a killed process leaves: Close would tidy up.
		left, old := h.TempDir(), h.store.folder.path
		for _, st := range h.store.log.streams {
			for _, m := range st.table.merges {
				<-m.done
			}
		}
		require.NoError(h, os.CopyFS(left, os.DirFS(old)))
		require.NoError(h, h.store.Close())
		require.NoError(h, os.RemoveAll(old))
		require.NoError(h, os.Rename(left, old))
	}
	if files, _ := filepath.Glob(filepath.Join(dir, "*")); len(files) > 0 && h.IntN(8) == 0 {
		require.NoError(h, os.Truncate(files[h.IntN(len(files))], 3))
	}
	h.store = h.log.open(h, Options{Dir: dir, Memory: 1 << (14 + h.IntN(6))}, smallLimits)
	h.now = h.committed.clone()
	require.Equal(h, h.now.checkpoint, string(h.store.Checkpoint()))
	require.Equal(h, slices.Sorted(maps.Keys(h.now.tables)), h.store.Names())
	for name := range h.now.tables {
		for i := range historyKeys + 1 {
			key := strings.TrimPrefix(fmt.Sprint("key", i), fmt.Sprint("key", historyKeys))
			require.Equal(h, h.now.entries(name, key, math.MinInt64, math.MaxInt64), all(h, h.store.Table(name), key))
		}
	}
}

func TestStoreFollowsItsModel(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := &history{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), dirs: []string{t.TempDir(), t.TempDir(), t.TempDir()}}
			h.restart()
			for range 1500 {
				switch step := h.IntN(200); {
				case step < 90:
					name, table := h.table()
					for range h.IntN(30) {
						h.add(name, table)
					}
				case step < 120:
					h.read(true)
				case step < 178:
					h.commit()
				case step < 180:
					require.NoError(t, h.store.Purge(uint64(h.log.end)))
				case step < 186:
					h.now.checkpoint = fmt.Sprint(h.Int())
					h.store.SetCheckpoint([]byte(h.now.checkpoint))
				case step < 196:
					eagerness := h.IntN(4)
					h.log.compact(func() bool { return h.IntN(3) < eagerness })
				case step < 199:
					h.restart()
				default:
					name, _ := h.table()
					delete(h.now.tables, name)
					require.NoError(t, h.store.Drop(name))
				}
			}
			h.dirs = []string{t.TempDir()}
			h.restart()
			require.True(t, h.swept, "no sweep ever finished")
			require.False(t, bytes.Equal(nil, h.store.Checkpoint()))
		})
	}
}
