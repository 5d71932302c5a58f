package engine

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sort"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/models"
)

// event is a record of either source. A key of 0 is NULL.
type event struct {
	id, at, key, n int64
	deleted, again bool
}

func (e event) value(name string) column.Value {
	switch name {
	case "id":
		return column.Value{Int: e.id}
	case plan.Deleted:
		return column.Value{Int: map[bool]int64{true: 1}[e.deleted]}
	case plan.Arrival:
		return column.Value{Text: fmt.Sprint(e.again)} // false sorts first
	case plan.Position, plan.Unchanged:
		return column.Value{Null: true}
	case "at", plan.CommittedAt:
		return column.Value{Int: e.at}
	case "n":
		return column.Value{Int: e.n}
	}
	return column.Value{Int: e.key, Text: fmt.Sprint(e.key), Null: e.key == 0} // key, or name
}

// lake has the records of each source in log order.
type lake struct {
	source.Archive
	project *plan.Project
	records map[string][]event
	files   map[string][]event
}

// newLake declares ods_a and ods_b with more options, and one model.
func newLake(t *testing.T, options, model, sql string, a, b []event) *lake {
	const columns = "columns: {id: bigint, at: timestamp, key: bigint, name: text, n: bigint}"
	project, err := models.LoadFS(fstest.MapFS{
		"tideline.yaml": {Data: fmt.Appendf(nil, "name: x\nsources:\n  ods_a: {time: at, id: [id], partitions: 3, %[1]s %[2]s}\n  ods_b: {time: at, id: [id], partitions: 3, %[1]s %[2]s}",
			options, columns)},
		"models/" + model + ".sql": {Data: []byte(sql)},
	})
	require.NoError(t, err)
	return &lake{project: project, records: map[string][]event{"ods_a": a, "ods_b": b}, files: map[string][]event{}}
}

func (l *lake) holdings() Holdings {
	holdings := Holdings{}
	for name, records := range l.records {
		s, held := l.project.Source(name), &source.Holdings{Days: map[calendar.Day][]source.File{}}
		for partition := range s.Partitions {
			own := slices.DeleteFunc(slices.Clone(records), func(e event) bool { return int(e.value(s.Key[0]).Int)%s.Partitions != partition })
			for rows := range slices.Chunk(own, 700) {
				byTime := func(a, b event) int { return cmp.Compare(a.at, b.at) }
				file := source.File{
					Name: fmt.Sprint(len(l.files)), Partition: partition, Rows: int64(len(rows)),
					MinTime: slices.MinFunc(rows, byTime).at, MaxTime: slices.MaxFunc(rows, byTime).at,
				}
				l.files[file.Name], held.Days[0] = rows, append(held.Days[0], file)
			}
		}
		holdings[name] = held
	}
	return holdings
}

func (l *lake) Scan(_ context.Context, r source.Request, f source.File, emit func(source.Events) error) error {
	b := &column.Batch{}
	fields := append(r.Source.Fields(), plan.ChangeFields()...)
	for _, name := range r.Columns {
		v := column.NewVector(fields[column.Find(fields, name)].Type, 0)
		for _, e := range l.files[f.Name] {
			v.Append(e.value(name))
		}
		b.Cols = append(b.Cols, v)
	}
	b.SelectAll(int(f.Rows))
	return emit(source.Events{Batch: b, Late: make([]bool, b.N)})
}

// watched is a Runner that remembers its reduce tasks.
type watched struct {
	cores
	reduces []ReduceTask
}

func (w *watched) Reduce(ctx context.Context, job Job, tasks []ReduceTask) ([]*Output, error) {
	w.reduces = append(w.reduces, tasks...)
	return w.cores.Reduce(ctx, job, tasks)
}

// run computes the model with four reducers. It returns, sorted, the integers of each
// row after the first column, with -1 for NULL, and the reduce tasks that it took.
func (l *lake) run(t *testing.T, taskMemory int) (rows []string, reduces []ReduceTask) {
	var mu sync.Mutex
	copies, table := map[string]int64{}, l.project.Stored()[0]
	sink := func(_ context.Context, _ *plan.Table, _ calendar.Day, b *column.Batch) error {
		mu.Lock()
		defer mu.Unlock()
		for _, row := range b.Sel {
			var cells []int64
			for _, v := range b.Cols[1:len(table.Columns)] {
				if cells = append(cells, v.Ints[row]); v.Nulls[row] {
					cells[len(cells)-1] = -1
				}
			}
			if copies[fmt.Sprint(cells)]++; table.Layout.Retracts && table.Kind == plan.Detail {
				copies[fmt.Sprint(cells)] += b.Cols[len(table.Layout.Keys)].Ints[row] - 1
			}
		}
		return nil
	}
	local, runner := Local{Archive: l, Scratch: t.TempDir(), Memory: 64 << 20}, &watched{}
	job := Job{Plan: l.project, Tables: []string{table.Name}, Days: DaySet{0}}
	_, err := local.drive(t.Context(), job, l.holdings(), mergeHere(sink), func(here cores) Runner {
		runner.cores = here
		runner.n, runner.worker.Memory = 4, taskMemory
		return runner
	})
	require.NoError(t, err)
	left, err := os.ReadDir(local.Scratch)
	require.NoError(t, err)
	require.Empty(t, left)
	for row, n := range copies {
		rows = append(rows, slices.Repeat([]string{row}, int(n))...)
	}
	return slices.Sorted(slices.Values(rows)), runner.reduces
}

// feed returns n events in about the order of their times, every third on key 1, and
// their records. Some come twice; in a change log some are changed or deleted.
func feed(seed uint64, n int, changeLog bool) (events, records []event) {
	random := rand.New(rand.NewPCG(seed, 0))
	var later []event
	for id := range int64(n) {
		e := event{id: id, at: (id*20_000/int64(n) + random.Int64N(600)) * calendar.Second, key: random.Int64N(300), n: random.Int64N(10)}
		if id%3 == 0 {
			e.key = 1
		}
		records = append(records, e)
		if again := e; random.IntN(8) == 0 {
			again.again, again.n, again.deleted = true, random.Int64N(10), changeLog && random.IntN(2) == 0
			if later = append(later, again); changeLog {
				e = again
			}
		}
		if !e.deleted {
			events = append(events, e)
		}
		if len(later) > 100 {
			records, later = append(records, later...), nil
		}
	}
	return events, append(records, later...)
}

func line(cells ...int64) string { return fmt.Sprint(cells) }

const (
	plenty = 64 << 20
	little = 60 << 10 // several merge passes, a window on disk, and ids divided
)

func joined(kind string, left, right []event) (rows []string) {
	met := map[int64]bool{}
	for _, a := range left {
		before := len(rows)
		for _, b := range right {
			if gap := b.at - a.at; a.key == b.key && a.key != 0 && gap >= -20*calendar.Second && gap <= 60*calendar.Second && a.n < b.n {
				rows, met[b.id] = append(rows, line(a.id, b.id)), true
			}
		}
		if len(rows) == before && (kind == "LEFT" || kind == "FULL") {
			rows = append(rows, line(a.id, -1))
		}
	}
	for _, b := range right {
		if !met[b.id] && (kind == "RIGHT" || kind == "FULL") {
			rows = append(rows, line(-1, b.id))
		}
	}
	return slices.Sorted(slices.Values(rows))
}

func joinSQL(kind, key string) string {
	at := map[string]string{"INNER": "a.at", "LEFT": "a.at", "RIGHT": "b.at", "FULL": "coalesce(a.at, b.at)"}[kind]
	return strings.NewReplacer("AT", at, "KIND", kind, "KEY", key).Replace(`SELECT AT AS at, a.id AS a, b.id AS b FROM ods_a a KIND JOIN ods_b b
		ON a.KEY = b.KEY AND a.n < b.n AND b.at BETWEEN a.at - INTERVAL '20 seconds' AND a.at + INTERVAL '1 minute'`)
}

func TestEachJoinAlgorithmGivesTheRowsOfANestedLoop(t *testing.T) {
	for _, kind := range []string{"INNER", "LEFT", "RIGHT", "FULL"} {
		for _, c := range []struct {
			name, options, key string
			memory             int
			reduces            bool
		}{
			{"partitioned hash", "key: key,", "key", plenty, false},
			{"partitioned hash on text", "key: name,", "name", plenty, false},
			{"partitioned hash that outgrows memory", "key: key,", "key", 600 << 10, true},
			{"sort-merge", "", "key", plenty, true},
			{"sort-merge on text, spilling", "", "name", little, true},
			{"sort-merge of change logs", "format: debezium,", "key", plenty, true},
			{"sort-merge of change logs, spilling", "format: debezium,", "key", little, true},
		} {
			t.Run(kind+" "+c.name, func(t *testing.T) {
				t.Parallel()
				changeLog := strings.Contains(c.options, "debezium")
				left, a := feed(1, 3000, changeLog)
				right, b := feed(2, 4000, changeLog)
				rows, reduces := newLake(t, c.options, "dwd_x", joinSQL(kind, c.key), a, b).run(t, c.memory)
				require.Equal(t, joined(kind, left, right), rows)
				require.Equal(t, c.reduces, len(reduces) > 0)
			})
		}
	}
}

func TestAHotKeyIsSplitAcrossReducers(t *testing.T) {
	many, manyRecords := feed(1, 30_000, false)
	few, fewRecords := feed(2, 200, false)
	for _, kind := range []string{"INNER", "FULL"} {
		for side, want := range [2][]string{joined(kind, many, few), joined(kind, few, many)} {
			records := [2][]event{manyRecords, fewRecords}
			rows, reduces := newLake(t, "", "dwd_x", joinSQL(kind, "key"), records[side], records[1-side]).run(t, 1<<20)
			require.Equal(t, want, rows)
			all, largest := 0, 0
			for _, task := range reduces {
				if task.Passes[0].Pairs {
					all, largest = all+countBytes(task.Blocks), max(largest, countBytes(task.Blocks))
				}
			}
			require.Less(t, largest, all/4, "the hot key alone is a third of the rows")
		}
	}
}

func byKeyAndTime(events []event) []event {
	return slices.SortedFunc(slices.Values(events), func(a, b event) int {
		return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.at, b.at), cmp.Compare(a.id, b.id))
	})
}

func eachBudgetAndFormat(t *testing.T, model, sql string, expect func([]event) []string) {
	for _, options := range []string{"", "format: debezium,"} {
		events, records := feed(3, 15_000, options != "")
		want := slices.Sorted(slices.Values(expect(byKeyAndTime(events))))
		for _, memory := range []int{plenty, little} {
			rows, _ := newLake(t, options, model, sql, records, nil).run(t, memory)
			require.Equal(t, want, rows, "%s %d", options, memory)
		}
	}
}

func TestSessionsAreCutAtGapsAndKeys(t *testing.T) {
	const gap = 5 * calendar.Minute // key 1 has one session, of many batches
	sql := `SELECT window_start, id, window_end, key, n FROM session(ods_a, at, INTERVAL '5 minutes', name) GROUP BY 1, 2, 3, 4, 5`
	eachBudgetAndFormat(t, "dws_x", sql, func(events []event) (rows []string) {
		for from, to := 0, 1; to <= len(events); to++ {
			if last := events[to-1]; to == len(events) || events[to].key != last.key || events[to].at-last.at > gap {
				for _, e := range events[from:to] {
					rows = append(rows, line(e.id, last.at+gap, cmp.Or(e.key, -1), e.n))
				}
				from = to
			}
		}
		return rows
	})
}

func TestTheFirstRowOfEachKeyAndBucket(t *testing.T) {
	const sql = `SELECT at, id FROM (SELECT at, id, row_number() OVER (PARTITION BY key, date_trunc('hour', at) ORDER BY at, id) AS place FROM ods_a) t WHERE place = 1`
	eachBudgetAndFormat(t, "dwd_x", sql, func(events []event) (rows []string) {
		for i, e := range events {
			if i == 0 || events[i-1].key != e.key || events[i-1].at/calendar.Hour != e.at/calendar.Hour {
				rows = append(rows, line(e.id))
			}
		}
		return rows
	})
}

func TestAWindowFunctionSeesAllRowsOfEachKey(t *testing.T) {
	const sql = `SELECT at, id, lead(id) OVER (PARTITION BY key ORDER BY at, id) AS next FROM ods_a`
	eachBudgetAndFormat(t, "dwd_x", sql, func(events []event) (rows []string) {
		for i, e := range events {
			if rows = append(rows, line(e.id, -1)); i+1 < len(events) && events[i+1].key == e.key {
				rows[i] = line(e.id, events[i+1].id)
			}
		}
		return rows
	})
}

func TestAnAsOfJoinTakesTheNewestRowOfEachKey(t *testing.T) {
	left, a := feed(5, 12_000, false)
	right, b := feed(6, 9000, false)
	newest := map[int64][]event{}
	for _, e := range byKeyAndTime(right) {
		newest[e.key] = append(newest[e.key], e)
	}
	var want []string
	for _, e := range left {
		before := newest[e.key]
		before = before[:sort.Search(len(before), func(i int) bool { return before[i].at > e.at })]
		if want = append(want, line(e.id, -1)); e.key != 0 && len(before) > 0 {
			want[len(want)-1] = line(e.id, before[len(before)-1].at)
		}
	}
	slices.Sort(want)
	for _, memory := range []int{plenty, little} {
		const sql = `SELECT a.at, a.id, b.at AS since FROM ods_a a ASOF LEFT JOIN ods_b b ON a.key = b.key AND a.at >= b.at`
		rows, _ := newLake(t, "", "dwd_x", sql, a, b).run(t, memory)
		require.Equal(t, want, rows)
	}
}

func TestARowIsMarkedOnceThoughItsPartnersAreSplit(t *testing.T) {
	few, a := feed(7, 300, false)
	many, b := feed(8, 30_000, false)
	for condition, meets := range map[string]func(a, b event) bool{
		"":                   func(_, _ event) bool { return true },
		"AND b.n + a.n > 16": func(a, b event) bool { return a.n+b.n > 16 },
	} {
		var want []string
		for _, e := range few {
			if slices.ContainsFunc(many, func(other event) bool { return e.key == other.key && e.key != 0 && meets(e, other) }) {
				want = append(want, line(e.id))
			}
		}
		slices.Sort(want)
		for options, memory := range map[string]int{"": 1 << 20, "key: key,": plenty} {
			sql := "SELECT at, id FROM ods_a a WHERE EXISTS (SELECT 1 FROM ods_b b WHERE b.key = a.key " + condition + ")"
			rows, _ := newLake(t, options, "dwd_x", sql, a, b).run(t, memory)
			require.Equal(t, want, rows, "%s %s", condition, options)
		}
	}
}

func TestEachGroupOfSessionsIsStoredOnce(t *testing.T) {
	const gap = 5 * calendar.Minute
	events, records := feed(4, 15_000, false)
	events = byKeyAndTime(events)
	for _, c := range []struct {
		keys  string
		group func(first event) [2]int64
	}{
		{"window_start, key", func(e event) [2]int64 { return [2]int64{e.at, e.key} }},
		{"window_start, true AS any_key", func(e event) [2]int64 { return [2]int64{e.at, 0} }},
		{"date_trunc('hour', window_start) AS hour, key", func(e event) [2]int64 { return [2]int64{e.at / calendar.Hour, e.key} }},
	} {
		want, first := map[[2]int64]bool{}, event{}
		for i, e := range events {
			if i == 0 || e.key != events[i-1].key || e.at-events[i-1].at > gap {
				first = e
			}
			want[c.group(first)] = true
		}
		sql := "SELECT " + c.keys + ", count(*) AS n FROM session(ods_a, at, INTERVAL '5 minutes', key) GROUP BY 1, 2"
		rows, _ := newLake(t, "", "dws_x", sql, records, nil).run(t, 8<<20)
		require.Equal(t, len(want), len(rows), c.keys)
	}
}
