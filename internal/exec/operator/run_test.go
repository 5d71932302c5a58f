package operator_test

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/memory"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// tables holds bigint tables, written as rows such as "1,2 3,-" with - for NULL.
type tables map[string]string

func bigints(n int) []column.Field {
	return slices.Repeat([]column.Field{{Type: column.BigintType}}, n)
}

func read(table string, columns int) *plan.Node {
	return &plan.Node{Read: &plan.Read{Table: table}, Fields: bigints(columns)}
}

// over puts n over inputs. Its fields are theirs, and then any that it has.
func over(n plan.Node, inputs ...*plan.Node) *plan.Node {
	var fields []column.Field
	for _, input := range inputs {
		fields = append(fields, input.Fields...)
	}
	n.Inputs, n.Fields = inputs, append(fields, n.Fields...)
	return &n
}

func ref(i int) plan.Expr      { return plan.Ref(i, column.BigintType) }
func number(n int64) plan.Expr { return plan.Const(column.BigintType, column.Value{Int: n}) }

func call(t *testing.T, name string, args ...plan.Expr) *plan.Expr {
	e, err := expr.Binder{}.Call(name, args...)
	require.NoError(t, err)
	return &e
}

// reader gives batches of size rows, shuffled unless seed is 0. Each has a row
// that does not count, and is overwritten by the next.
func (data tables) reader(seed uint64, size int) operator.Reader {
	return func(_ context.Context, n *plan.Node, _ operator.Hints, emit func(*column.Batch) error) error {
		rows := strings.Fields(data[n.Read.Table])
		if seed > 0 {
			rand.New(rand.NewPCG(seed, 0)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		}
		b := column.NewBatch(column.Types(n.Fields))
		for chunk := range slices.Chunk(rows, size) {
			b.Reset()
			for _, row := range slices.Concat(chunk[:1], chunk) {
				var values []column.Value
				for cell := range strings.SplitSeq(row, ",") {
					x, err := strconv.ParseInt(cell, 10, 64)
					values = append(values, column.Value{Int: x, Null: err != nil})
				}
				b.AppendValues(values...)
			}
			if err := emit(b.Where(b.Sel[1:])); err != nil {
				return err
			}
		}
		return nil
	}
}

func format(b *column.Batch) string {
	var rows []string
	for _, row := range b.Sel {
		var cells []string
		for _, v := range b.Cols {
			cells = append(cells, cmp.Or(v.Get(int(row)).Format(v.Type, calendar.UTC), "-"))
		}
		rows = append(rows, strings.Join(cells, ","))
	}
	return strings.Join(rows, " ")
}

// answer gives the rows of n, which must not depend on how the input arrives.
func (data tables) answer(t *testing.T, n *plan.Node) string {
	t.Helper()
	var answers []string
	for seed, size := range []int{column.BatchRows, 1, 2, 5} {
		b, err := operator.Run(t.Context(), n, calendar.UTC, nil, data.reader(uint64(seed), size))
		require.NoError(t, err)
		answers = append(answers, format(b))
	}
	require.Len(t, slices.Compact(answers), 1)
	return answers[0]
}

func sorted(n *plan.Node) *plan.Node {
	return over(plan.Node{Sort: &plan.Sort{Order: []plan.Order{{Column: 0}}, Limit: -1}}, n)
}

func countTo(n int) string {
	rows := make([]string, n)
	for i := range rows {
		rows[i] = strconv.Itoa(i)
	}
	return strings.Join(rows, " ")
}

func grouped(input *plan.Node, keys ...plan.Expr) *plan.Node {
	count := plan.Part{State: plan.State{Op: plan.Count}}
	highest := plan.Part{State: plan.State{Op: plan.Max, Input: column.BigintType}, Arg: new(ref(len(input.Fields) - 1))}
	return &plan.Node{Inputs: []*plan.Node{input}, Fields: bigints(len(keys) + 2), Group: &plan.Grouping{Keys: keys, Parts: []plan.Part{count, highest}}}
}

func TestJoins(t *testing.T) {
	data := tables{"l": "1,10 1,30 2,20 -,40", "r": "1,15 1,25 3,35 -,45"}
	key, below := []int{0}, call(t, "<", ref(1), ref(3))
	for want, join := range map[string]plan.Join{
		"1,10,1,15 1,10,1,25 1,30,1,15 1,30,1,25":                          {LeftKeys: key, RightKeys: key},
		"1,10,1,15 1,10,1,25 1,30,-,- 2,20,-,- -,40,-,-":                   {LeftKeys: key, RightKeys: key, On: below, KeepLeft: true},
		"1,10,1,15 1,10,1,25 -,-,3,35 -,-,-,45":                            {LeftKeys: key, RightKeys: key, On: below, KeepRight: true},
		"1,10,1,15 1,10,1,25 1,30,-,- 2,20,-,- -,40,-,- -,-,3,35 -,-,-,45": {LeftKeys: key, RightKeys: key, On: below, KeepLeft: true, KeepRight: true},
		"1,10,-,- 1,30,-,- 2,20,1,15 2,20,1,25 -,40,-,-":                   {On: call(t, ">", ref(0), ref(2)), KeepLeft: true},
	} {
		assert.Equal(t, want, data.answer(t, sorted(over(plan.Node{Join: &join}, read("l", 2), read("r", 2)))))
	}
	full := &plan.Join{KeepLeft: true, KeepRight: true}
	assert.Equal(t, "1,10,- 1,30,- 2,20,- -,40,-", data.answer(t, sorted(over(plan.Node{Join: full}, read("l", 2), read("none", 1)))))
	cross := over(plan.Node{Join: full}, read("n", 1), read("n", 1))
	assert.Equal(t, "22500,149", tables{"n": countTo(150)}.answer(t, grouped(cross)))
}

func TestGroupsAndUnions(t *testing.T) {
	data := tables{"a": "1,5 2,- -,7", "b": "1,6 -,1"}
	both := &plan.Node{Union: &plan.Union{}, Inputs: []*plan.Node{read("a", 2), read("b", 2)}, Fields: bigints(2)}
	assert.Equal(t, "1,2,6 2,1,- -,2,7", data.answer(t, sorted(grouped(both, ref(0)))))
	assert.Equal(t, "0,-", data.answer(t, grouped(read("none", 1))))
	assert.Empty(t, data.answer(t, grouped(read("none", 1), ref(0))))
	constant := plan.Node{Project: &plan.Compute{Exprs: []plan.Expr{number(42)}}, Fields: bigints(1)}
	assert.Equal(t, "42", data.answer(t, over(constant, read("", 0))))
}

func TestSortsAndLimits(t *testing.T) {
	data := tables{"t": "1,5 2,- 3,5 4,9 5,5 6,1 7,-"}
	down := []plan.Order{{Column: 1, Descending: true}}
	for want, sort := range map[string]plan.Sort{
		"4,9 1,5 3,5 5,5 6,1 2,- 7,-": {Order: down, Limit: -1},
		"4,9 1,5":                     {Order: down, Limit: 2},
		"3,5":                         {Order: down, Offset: 2, Limit: 1},
		"2,- 7,- 6,1":                 {Order: []plan.Order{{Column: 1, NullsFirst: true}}, Limit: 3},
		"7,-":                         {Order: down, Offset: 6, Limit: math.MaxInt64},
		"":                            {Order: down, Offset: math.MaxInt64, Limit: 5},
	} {
		assert.Equal(t, want, data.answer(t, over(plan.Node{Sort: &sort}, read("t", 2))))
	}
	bare := plan.Node{Sort: &plan.Sort{Offset: 1, Limit: 2}}
	assert.Equal(t, "1,5 3,5", data.answer(t, over(bare, over(plan.Node{Sort: &plan.Sort{Order: down, Limit: -1}}, read("t", 2)))))
	assert.Equal(t, "5,3,5 9,1,9", data.answer(t, over(bare, grouped(read("t", 2), ref(1)))))

	b, err := operator.Run(t.Context(), read("t", 2), calendar.UTC, nil, data.reader(1, 3))
	require.NoError(t, err)
	assert.Equal(t, "4,9 1,5 3,5 5,5 6,1 2,- 7,-", format(operator.Sort(b, down)))
}

func TestWindows(t *testing.T) {
	data := tables{"t": "1,1,4 1,2,- 1,2,4 1,2,10 1,5,1 -,1,- -,2,7"} // partition, order, value
	state := func(op plan.Op) *plan.State { return &plan.State{Op: op, Input: column.BigintType} }
	rows := func(from, to int64) *plan.Frame { return &plan.Frame{From: from, To: to} }
	// In order, the values are 4 | 4 10 NULL | 1, and in the second partition NULL | 7.
	for want, w := range map[string]plan.Window{
		"1 2 3 4 5 1 2":      {Func: "row_number"},
		"1 2 2 2 5 1 2":      {Func: "rank"},
		"1 2 2 2 3 1 2":      {Func: "dense_rank"},
		"1 1 2 2 3 1 2":      {Func: "ntile", N: 3},
		"- 4 4 10 - - -":     {Func: "lag", Arg: 2, N: 1},
		"10 - 1 - - - -":     {Func: "lead", Arg: 2, N: 2},
		"4 4 4 4 4 - -":      {Func: "first_value", Arg: 2},
		"4 - - - 1 - 7":      {Func: "last_value", Arg: 2},
		"4 10 - 1 - 7 -":     {Func: "first_value", Arg: 2, Frame: rows(1, calendar.Latest)},
		"1 4 4 4 5 1 2":      {State: state(plan.Count), Arg: -1},
		"0 1 2 2 1 0 0":      {State: state(plan.Count), Arg: 2, Frame: rows(-2, -1)},
		"4 18 18 18 19 - 7":  {State: state(plan.Sum), Arg: 2},
		"4 8 18 18 19 - 7":   {State: state(plan.Sum), Arg: 2, Frame: rows(calendar.Earliest, 0)},
		"19 19 19 19 19 7 7": {State: state(plan.Sum), Arg: 2, Frame: rows(calendar.Earliest, calendar.Latest)},
		"4 4 4 1 1 7 7":      {State: state(plan.Min), Arg: 2, Frame: rows(-1, 1)},
		"4 4 10 10 1 - 7":    {State: state(plan.Max), Arg: 2, Frame: rows(-1, 0)},
		"1 2 2 2 3 0 1":      {State: state(plan.Distinct), Arg: 2},
		"0 1 1 2 1 0 0":      {State: state(plan.Distinct), Arg: 2, Frame: rows(-2, -1)},
	} {
		w.Partition, w.Order = []int{0}, []plan.Order{{Column: 1}}
		result := column.BigintType
		if w.State != nil {
			result = w.State.ResultType()
		}
		window := over(plan.Node{Window: &w, Fields: []column.Field{{Type: result}}}, read("t", 3))
		last := &plan.Node{Inputs: []*plan.Node{window}, Fields: window.Fields[3:], Project: &plan.Compute{Exprs: []plan.Expr{plan.Ref(3, result)}}}
		assert.Equal(t, want, data.answer(t, last), "%s %+v", w.Func, w.State)
	}
}

func TestWindowSumsOfDoublesAndHugeDecimals(t *testing.T) {
	sumOf := func(to column.Type, e plan.Expr) *plan.Node {
		e, err := expr.Binder{}.Cast(e, to, false)
		require.NoError(t, err)
		input := &plan.Node{Inputs: []*plan.Node{read("n", 1)}, Fields: []column.Field{{Type: to}}, Project: &plan.Compute{Exprs: []plan.Expr{e}}}
		return over(plan.Node{Window: &plan.Window{State: &plan.State{Op: plan.Sum, Input: to}, Order: []plan.Order{{}}}, Fields: input.Fields}, input)
	}
	data := tables{"n": "9 - 1 2"}
	assert.Equal(t, "0.25,0.25 0.5,0.75 2.25,3 -,3", data.answer(t, sumOf(column.DoubleType, *call(t, "/", ref(0), number(4)))))
	_, err := operator.Run(t.Context(), sumOf(column.DecimalType(38, 37), ref(0)), calendar.UTC, nil, data.reader(0, 2))
	assert.ErrorContains(t, err, "more than 38 digits")
}

func TestFiltersAreHintsAndStillApply(t *testing.T) {
	low, high := call(t, ">", ref(0), number(1)), call(t, "<", ref(0), number(4))
	var hints []plan.Expr
	b, err := operator.Run(t.Context(), over(plan.Node{Filter: call(t, "and", *low, *high)}, read("n", 1)), calendar.UTC, nil,
		func(ctx context.Context, n *plan.Node, given operator.Hints, emit func(*column.Batch) error) error {
			hints = given.Where
			return tables{"n": countTo(9)}.reader(0, 2)(ctx, n, operator.Hints{}, emit)
		})
	require.NoError(t, err)
	assert.Equal(t, []plan.Expr{*low, *high}, hints)
	assert.Equal(t, "2 3", format(b))
}

func TestAFailingRowIsAnError(t *testing.T) {
	n, huge := read("n", 1), call(t, "*", ref(0), number(math.MaxInt64))
	positive := call(t, ">", *huge, number(0))
	project := &plan.Node{Inputs: []*plan.Node{n}, Fields: bigints(1), Project: &plan.Compute{Exprs: []plan.Expr{*huge}}}
	for _, root := range []*plan.Node{project, over(plan.Node{Filter: positive}, n), grouped(n, *huge), over(plan.Node{Join: &plan.Join{On: positive}}, n, n)} {
		_, err := operator.Run(t.Context(), root, calendar.UTC, nil, tables{"n": "1 2"}.reader(0, 1))
		assert.Equal(t, diag.BadQuery, diag.KindOf(err))
		assert.ErrorContains(t, err, "2 * 9223372036854775807: out of range")
	}
	b, err := operator.Run(t.Context(), over(plan.Node{Sort: &plan.Sort{Limit: 1}}, project), calendar.UTC, nil, tables{"n": "0 2"}.reader(0, 1))
	require.NoError(t, err, "a bare LIMIT stops the read")
	assert.Equal(t, "0", format(b))
}

func TestMemoryCap(t *testing.T) {
	const limit = 200 << 10
	n, reader := read("n", 1), tables{"n": countTo(50_000)}.reader(1, 500)
	for what, root := range map[string]*plan.Node{
		"the result":               n,
		"the rows to sort":         grouped(sorted(n)),
		"the groups":               grouped(grouped(n, ref(0))),
		"the right side of a join": over(plan.Node{Join: &plan.Join{}}, n, n),
		"a window function":        over(plan.Node{Window: &plan.Window{Func: "rank"}, Fields: bigints(1)}, n),
	} {
		_, err := operator.Run(t.Context(), root, calendar.UTC, memory.NewBudget(limit), reader)
		assert.Equal(t, diag.TooLarge, diag.KindOf(err), what)
		assert.ErrorContains(t, err, what)
	}
	top := over(plan.Node{Sort: &plan.Sort{Order: []plan.Order{{Descending: true}}, Limit: 2}}, n)
	b, err := operator.Run(t.Context(), top, calendar.UTC, memory.NewBudget(limit), reader)
	require.NoError(t, err)
	assert.Equal(t, "49999 49998", format(b))
}

func TestCancellationStopsAJoinThatMatchesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	data := tables{"l": countTo(1000), "r": countTo(1000)}
	root := over(plan.Node{Join: &plan.Join{On: call(t, "<", ref(0), number(0))}}, read("l", 1), read("r", 1))
	_, err := operator.Run(ctx, root, calendar.UTC, nil, func(ctx context.Context, n *plan.Node, _ operator.Hints, emit func(*column.Batch) error) error {
		if n.Read.Table == "l" {
			cancel()
		}
		return data.reader(0, 1000)(ctx, n, operator.Hints{}, emit)
	})
	assert.ErrorIs(t, err, context.Canceled)
}
