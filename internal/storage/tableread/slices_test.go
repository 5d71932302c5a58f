package tableread_test

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/internal/storage/tableread"
)

// metered counts the rows that a warehouse gives.
type metered struct {
	store.Warehouse
	rows int
}

func (m *metered) Scan(ctx context.Context, scan store.Scan, emit func(*column.Batch) error) error {
	return m.Warehouse.Scan(ctx, scan, func(b *column.Batch) error {
		m.rows += b.Len()
		return emit(b)
	})
}

func TestRetractingDetailIsReadOnlyUpToItsLimit(t *testing.T) {
	fields := []column.Field{{Name: "at", Type: column.TimestampType}, {Name: "user", Type: column.BigintType}}
	table := &plan.Table{
		Name: "dwd_rows", Kind: plan.Detail, Columns: fields,
		Grouping: &plan.Grouping{Keys: []plan.Expr{*input(0), *input(2)}, Parts: []plan.Part{{State: plan.State{Op: plan.Count}}}},
		Layout:   &plan.Layout{ID: "dwd_rows_0", Keys: fields, States: []plan.State{{Op: plan.Count}}, Merges: true, Retracts: true},
	}
	// Thirty days and, years later, one more. Two rows in three are taken back, and some are there twice.
	random := rand.New(rand.NewPCG(1, 2))
	var all []event
	var left [][2]int64
	for i := range int64(3000) {
		e := event{at: random.Int64N(30*24) * calendar.Hour, user: i % 7}
		if i%100 == 0 {
			e.at = 2000*calendar.DayLength + i
		}
		if all = append(all, e); i%3 == 0 {
			left = append(left, [2]int64{e.at, e.user})
		} else {
			e.retract = true
			all = append(all, e)
		}
	}
	f := stored(t, table, calendar.UTC, all...)
	segments := []store.Segment{
		{Run: 1, Days: calendar.Days{To: 30}, ToSeq: math.MaxInt64}, {Run: 1, Days: calendar.Days{From: 2000, To: 2001}, ToSeq: math.MaxInt64},
	}
	for name, c := range map[string]struct {
		order       []plan.Order
		limit, most int
	}{
		"all":     {most: len(left)},
		"by user": {order: []plan.Order{{Column: 1}}, limit: 20, most: len(left)},
		"oldest":  {order: []plan.Order{{Column: 0}}, limit: 20, most: len(left) / 5},
		"newest":  {order: []plan.Order{{Column: 0, Descending: true}}, limit: 20, most: len(left)},
		"latest":  {order: []plan.Order{{Column: 0, Descending: true}}, limit: 5, most: 10},
	} {
		house := &metered{Warehouse: f.warehouse}
		var got [][2]int64
		require.NoError(t, must(f.prepare(tableread.Query{Columns: []int{0, 1}, Order: c.order, Limit: c.limit})).Read(t.Context(), house, segments, func(b *column.Batch) error {
			for _, row := range b.Sel {
				got = append(got, [2]int64{b.Cols[0].Ints[row], b.Cols[1].Ints[row]})
			}
			return nil
		}))
		first := func(rows [][2]int64) [][2]int64 {
			o := append(c.order, plan.Order{})[0]
			rows = slices.SortedFunc(slices.Values(rows), func(a, b [2]int64) int {
				return slices.Compare([]int64{a[o.Column], a[1-o.Column]}, []int64{b[o.Column], b[1-o.Column]})
			})
			if o.Descending {
				slices.Reverse(rows)
			}
			return rows[:min(len(rows), cmp.Or(c.limit, len(rows)))]
		}
		require.Equal(t, first(left), first(got), name)
		require.LessOrEqual(t, house.rows, c.most, name)
	}
}

func TestTheFirstWindowsCostNoMoreWithMoreHistory(t *testing.T) {
	zone := must(calendar.LoadZone("America/Los_Angeles"))
	for name, hop := range map[string]*plan.Hop{"tumble": nil, "hop": {Slide: 10 * calendar.Minute, Size: 3 * calendar.Hour}} {
		var all []event
		for i := range int64(2000) {
			all = append(all, event{at: at("2026-02-25T08:10:00Z") + i*17*calendar.Minute, city: []string{"a", "b"}[i%2], amount: i})
		}
		f := stored(t, windows(5*calendar.Minute, hop, false), zone, all...)
		days := calendar.Days{From: zone.DayOf(all[0].at), To: zone.DayOf(all[len(all)-1].at) + 1}
		read := func(descending bool, limit int) (rows [][2]int64, scanned int) {
			house := &metered{Warehouse: f.warehouse}
			q := tableread.Query{Columns: []int{start, total}, Order: []plan.Order{{Descending: descending}}, Limit: limit}
			require.NoError(t, must(f.prepare(q)).Read(t.Context(), house, []store.Segment{{Run: 1, Days: days, ToSeq: math.MaxInt64}}, func(b *column.Batch) error {
				for _, row := range b.Sel {
					rows = append(rows, [2]int64{b.Cols[0].Ints[row], must(strconv.ParseInt(b.Cols[1].Get(int(row)).Format(b.Cols[1].Type, zone), 10, 64))})
				}
				return nil
			}))
			if slices.SortFunc(rows, func(a, b [2]int64) int { return slices.Compare(a[:], b[:]) }); descending {
				slices.Reverse(rows)
			}
			return rows, house.rows
		}
		for _, descending := range []bool{false, true} {
			want, whole := read(descending, 0)
			got, scanned := read(descending, 10)
			require.Equal(t, want[:10], got[:10], name)
			require.Less(t, scanned, whole/5, name)
			got, _ = read(descending, math.MaxInt32)
			require.Equal(t, want, got, name)
		}
	}
}

// BenchmarkNewestWindows gives the time of a hop's newest ten windows with 30 days of history, over that with 3.
func BenchmarkNewestWindows(b *testing.B) {
	var histories [2]fixture
	for i, days := range [2]int64{3, 30} {
		var all []event
		for n := range days * 24 * 60 * 4 {
			all = append(all, event{at: at("2026-04-01T00:00:00Z") - 1 - n*15*calendar.Second, city: strconv.FormatInt(n%4, 10), amount: n})
		}
		histories[i] = stored(b, windows(calendar.Minute, &plan.Hop{Slide: calendar.Minute, Size: calendar.Hour}, false), calendar.UTC, all...)
	}
	var took [2]time.Duration
	for b.Loop() {
		for i, f := range histories {
			q := tableread.Query{Columns: []int{start, total}, Order: []plan.Order{{Descending: true}}, Limit: 10}
			last := calendar.DayOfDate(2026, 4, 1)
			began, rows := time.Now(), 0
			segments := []store.Segment{{Run: 1, Days: calendar.Days{From: last - [2]calendar.Day{3, 30}[i], To: last}, ToSeq: math.MaxInt64}}
			require.NoError(b, must(f.prepare(q)).Read(b.Context(), f.warehouse, segments, func(found *column.Batch) error {
				rows += found.Len()
				return nil
			}))
			took[i] += time.Since(began)
			require.GreaterOrEqual(b, rows, q.Limit)
		}
	}
	b.ReportMetric(float64(took[1])/float64(took[0]), "ratio")
}
