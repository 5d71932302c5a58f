package tableread_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/agg"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/internal/storage/tableread"
	"github.com/tideline-data/tideline/internal/storage/testenv"
)

// event is a row of (time, city, user, amount).
type event struct {
	at           int64
	city         string
	user, amount int64
	retract      bool
}

var (
	inputTypes = []column.Type{column.TimestampType, column.TextType, column.BigintType, column.BigintType}
	sumType    = column.DecimalType(38, 0)
)

func input(c int) *plan.Expr { return new(plan.Ref(c, inputTypes[c])) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func call(name string, args ...plan.Expr) plan.Expr {
	return must(expr.Binder{Zone: calendar.UTC}.Call(name, args...))
}

func number(n int64) plan.Expr { return plan.Const(column.BigintType, column.Value{Int: n}) }
func text(s string) plan.Expr  { return plan.Const(column.TextType, column.Value{Text: s}) }

// The columns of the table that windows makes.
const (
	start = iota
	end
	city
	shouted
	events
	total
	users
	largest
	scaled
)

// windows is: SELECT window_start, window_end, city, upper(city), count(*), sum(amount),
// count(DISTINCT user), max(amount), count(*) * (a weight for the city) ... GROUP BY window, city.
func windows(pane int64, hop *plan.Hop, retracts bool) *plan.Table {
	t := &plan.Table{Name: "dws_windows", Kind: plan.Aggregate, Bucket: calendar.Bucket{Size: pane}, Hop: hop, Grouping: &plan.Grouping{
		Keys: []plan.Expr{call("_window_start", *input(0), number(pane)), *input(1)},
		Parts: []plan.Part{
			{State: plan.State{Op: plan.Count}},
			{State: plan.State{Op: plan.Sum, Input: column.BigintType}, Arg: input(3)},
			{State: plan.State{Op: plan.Distinct, Input: column.BigintType, Bag: retracts}, Arg: input(2)},
			{State: plan.State{Op: plan.Max, Input: column.BigintType, Bag: retracts}, Arg: input(3)},
		},
	}}
	count, ends := plan.Ref(2, column.BigintType), call("_window_end", *input(0), number(pane))
	if hop != nil {
		ends = call("_hop_end", *input(0), number(pane), number(hop.Size))
	}
	t.Finish = []plan.Expr{
		*input(0), ends, *input(1), call("upper", *input(1)), count, plan.Ref(3, sumType),
		plan.Ref(4, column.BigintType), plan.Ref(5, column.BigintType), call("*", count, call("case", call("=", *input(1), text("bergen")), number(6), number(4))),
	}
	for i, name := range strings.Fields("window_start window_end city shouted events total users largest scaled") {
		t.Columns, t.Measures = append(t.Columns, column.Field{Name: name, Type: t.Finish[i].Type}), append(t.Measures, i >= events)
	}
	t.Layout = &plan.Layout{
		ID: "dws_windows_0", Keys: []column.Field{t.Columns[start], t.Columns[city]}, States: t.Grouping.States(), Merges: true, Retracts: retracts,
	}
	return t
}

// fixture is a table in the embedded warehouse.
type fixture struct {
	testing.TB
	table     *plan.Table
	zone      *calendar.Zone
	warehouse store.Warehouse
}

// stored writes each event as a partial state of its own.
func stored(t testing.TB, table *plan.Table, zone *calendar.Zone, all ...event) fixture {
	f := fixture{TB: t, table: table, zone: zone, warehouse: testenv.New(t, &plan.Project{Name: "test"}).Warehouse}
	require.NoError(t, f.warehouse.Create(t.Context(), table.Layout))
	grouper := must(agg.NewGrouper(table.Grouping, zone))
	var rows []store.Rows
	for i, e := range all {
		b := column.NewBatch(inputTypes)
		b.AppendValues(column.Value{Int: e.at}, column.Value{Text: e.city}, column.Value{Int: e.user}, column.Value{Int: e.amount})
		b.Retract = []bool{e.retract}
		require.NoError(t, grouper.Push(b, &expr.Failures{}))
		require.NoError(t, grouper.Drain(false, func(b *column.Batch) error {
			rows = append(rows, store.Rows{Day: zone.DayOf(e.at), Seq: int64(i), Batch: b.Clone()})
			return nil
		}))
	}
	require.NoError(t, f.warehouse.Insert(t.Context(), table.Layout, 1, rows))
	return f
}

func (f fixture) prepare(q tableread.Query) (*tableread.Reader, error) {
	if q.Table, q.Zone = f.table, f.zone; q.Range == (tableread.Range{}) {
		q.Range = tableread.Always
	}
	return tableread.Prepare(q)
}

// read returns sorted lines, from just the days that the reader asks for.
func (f fixture) read(q tableread.Query) (lines []string) {
	reader, err := f.prepare(q)
	require.NoError(f, err)
	days := reader.Days()
	days = calendar.Days{From: max(days.From, calendar.DayOfDate(2025, 1, 1)), To: min(days.To, calendar.DayOfDate(2027, 1, 1))}
	require.NoError(f, reader.Read(f.Context(), f.warehouse, []store.Segment{{Run: 1, Days: days, ToSeq: math.MaxInt64}}, func(b *column.Batch) error {
		for _, row := range b.Sel {
			var cells []string
			for _, v := range b.Cols {
				cells = append(cells, v.Get(int(row)).Format(v.Type, f.zone))
			}
			lines = append(lines, strings.Join(cells, " "))
		}
		return nil
	}))
	slices.Sort(lines)
	return lines
}

func (f fixture) ref(c int) plan.Expr { return plan.Ref(c, f.table.Columns[c].Type) }

func at(text string) int64 { return must(time.Parse(time.RFC3339, text)).UnixMicro() }

var sample = []event{
	{at: at("2026-03-01T10:05:00Z"), city: "oslo", user: 1, amount: 10},
	{at: at("2026-03-01T10:45:00Z"), city: "Oslo", user: 1, amount: 20},
	{at: at("2026-03-01T11:05:00Z"), city: "oslo", user: 2, amount: 5},
	{at: at("2026-03-02T09:00:00Z"), city: "bergen", user: 1, amount: 7},
}

func TestRollUps(t *testing.T) {
	f := stored(t, windows(calendar.Hour, nil, false), calendar.UTC, sample...)
	hourOf := call("extract", text("hour"), f.ref(start))
	for name, c := range map[string]struct {
		query tableread.Query
		want  []string
	}{
		"own groups": {tableread.Query{Columns: []int{end, shouted, scaled}}, []string{
			"2026-03-01T11:00:00Z OSLO 4", "2026-03-01T11:00:00Z OSLO 4", "2026-03-01T12:00:00Z OSLO 4", "2026-03-02T10:00:00Z BERGEN 6"}},
		"grand total": {tableread.Query{RollUp: true, Columns: []int{events, total, users, largest}}, []string{"4 42 2 20"}},
		"grand total of nothing": {tableread.Query{RollUp: true, Columns: []int{events, total, users},
			Where: []plan.Expr{call("=", f.ref(city), text("paris"))}}, []string{"0  0"}},
		"by an expression": {tableread.Query{RollUp: true, By: []int{shouted}, Columns: []int{shouted, total, users}}, []string{"BERGEN 7 1", "OSLO 35 2"}},
		"a condition that the warehouse cannot take": {tableread.Query{RollUp: true, Columns: []int{total, users},
			Where: []plan.Expr{call("=", f.ref(shouted), text("OSLO"))}}, []string{"35 2"}},
		"a condition on a measure comes after": {tableread.Query{RollUp: true, By: []int{city}, Columns: []int{city},
			Where: []plan.Expr{call(">", f.ref(events), number(1))}}, []string{"oslo"}},
		"grain moves both ends": {tableread.Query{Grain: calendar.UnitDay, RollUp: true, By: []int{start, end}, Columns: []int{start, end, users}},
			[]string{"2026-03-01T00:00:00Z 2026-03-02T00:00:00Z 2", "2026-03-02T00:00:00Z 2026-03-03T00:00:00Z 1"}},
		"a condition sees the time before it is widened": {tableread.Query{Grain: calendar.UnitMonth, Columns: []int{start, city, total},
			Where: []plan.Expr{call("=", hourOf, number(10))}}, []string{"2026-03-01T00:00:00Z Oslo 20", "2026-03-01T00:00:00Z oslo 10"}},
		"buckets are chosen by their start": {tableread.Query{RollUp: true, Columns: []int{total},
			Range: tableread.Range{From: at("2026-03-01T10:00:01Z"), To: at("2026-03-02T09:00:01Z")}}, []string{"12"}},
	} {
		require.Equal(t, c.want, f.read(c.query), name)
	}
}

func TestWrongRollUpsAreRefused(t *testing.T) {
	hours := fixture{table: windows(calendar.Hour, nil, false), zone: calendar.UTC}
	hop := fixture{table: windows(calendar.Minute, &plan.Hop{Slide: calendar.Minute, Size: calendar.Hour}, false), zone: calendar.UTC}
	mixed := call("or", call("=", hours.ref(city), text("oslo")), call(">", hours.ref(events), number(1)))
	for want, c := range map[string]struct {
		fixture
		query tableread.Query
	}{
		"it is a measure":              {hours, tableread.Query{RollUp: true, By: []int{total}}},
		"computed from a group column": {hours, tableread.Query{RollUp: true, Columns: []int{scaled}}},
		"city is needed after":         {hours, tableread.Query{RollUp: true, Columns: []int{events}, Where: []plan.Expr{mixed}}},
		"do not fit whole":             {hours, tableread.Query{Grain: calendar.UnitMinute}},
		"which by leaves out":          {hours, tableread.Query{Grain: calendar.UnitDay, RollUp: true, By: []int{city}}},
		"its windows overlap":          {hop, tableread.Query{RollUp: true, By: []int{city}}},
		"more than once":               {hop, tableread.Query{Grain: calendar.UnitDay}},
	} {
		_, err := c.prepare(c.query)
		require.ErrorContains(t, err, want)
		require.Equal(t, diag.BadQuery, diag.KindOf(err))
	}
	require.False(t, calendar.Bucket{Unit: calendar.UnitWeek}.Nests(calendar.UnitMonth))
}

func retracted(e event) event {
	e.retract = true
	return e
}

func TestRetractedGroupsDoNotExist(t *testing.T) {
	f := stored(t, windows(calendar.Hour, nil, true), calendar.UTC, append(slices.Clone(sample), retracted(sample[1]), retracted(sample[3]))...)
	require.Equal(t, []string{"oslo 15 10"}, f.read(tableread.Query{RollUp: true, By: []int{city}, Columns: []int{city, total, largest}}))
	second := tableread.Range{From: at("2026-03-02T00:00:00Z"), To: calendar.Latest}
	require.Equal(t, []string{"0 "}, f.read(tableread.Query{RollUp: true, Columns: []int{events, total}, Range: second}))
}

func TestRetractingDetailRowsRepeat(t *testing.T) {
	keys := []column.Field{{Name: "at", Type: column.TimestampType}, {Name: "city", Type: column.TextType}, {Name: "hidden", Type: column.BigintType}}
	grouping := &plan.Grouping{Keys: []plan.Expr{*input(0), *input(1), *input(2)}, Parts: []plan.Part{{State: plan.State{Op: plan.Count}}}}
	table := &plan.Table{Name: "dwd_rows", Kind: plan.Detail, Columns: keys[:2], Grouping: grouping,
		Layout: &plan.Layout{ID: "dwd_rows_0", Keys: keys, States: grouping.States(), Merges: true, Retracts: true}}
	f := stored(t, table, calendar.UTC, append(slices.Clone(sample), sample[0], retracted(sample[3]))...)
	require.Equal(t, []string{"Oslo", "oslo", "oslo", "oslo"}, f.read(tableread.Query{Columns: []int{1}}))
	require.Len(t, f.read(tableread.Query{}), 4, "rows without columns still count")
}
