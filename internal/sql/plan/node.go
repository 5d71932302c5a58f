package plan

import (
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
)

// Node is a step of a model. Exactly one of its pointers to a step is set, and Step
// says what any of them does.
//
// The nodes of Detail and Aggregate tables are streams of signed rows: a step gives
// its rows at once, and takes back those that a later input changes. The nodes of
// Derived tables see their whole input at once, and ignore Time and Retracts.
type Node struct {
	Inputs []*Node        `json:"inputs,omitempty"`
	Fields []column.Field `json:"fields"`
	// Time is a timestamp column, never NULL and hidden from users if need be, by
	// which steps order the rows that they keep. It is -1 in a stream whose rows have
	// no time, such as groups without a bucket. A table's Root always has one.
	Time int `json:"time"`
	// Retracts is set if rows may be taken back.
	Retracts bool `json:"retracts,omitempty"`

	// For streams and whole inputs alike.
	Read    *Read    `json:"read,omitempty"`
	Filter  *Expr    `json:"filter,omitempty"`
	Project *Compute `json:"project,omitempty"`
	Union   *Union   `json:"union,omitempty"`
	Unnest  *Unnest  `json:"unnest,omitempty"`
	Window  *Window  `json:"window,omitempty"`
	AsOf    *AsOf    `json:"as_of,omitempty"`
	// Group gives its keys and then its finished parts. With no keys it gives one
	// row even for a whole input that is empty, but none for an empty stream. Over a
	// stream that retracts, its first part counts the rows, and a group exists
	// while that is not zero.
	Group *Grouping `json:"group,omitempty"`

	// For streams.
	Lookup     *Lookup     `json:"lookup,omitempty"`
	StreamJoin *StreamJoin `json:"stream_join,omitempty"`
	Session    *Session    `json:"session,omitempty"`
	First      *First      `json:"first,omitempty"`
	Upsert     *Upsert     `json:"upsert,omitempty"`
	Process    *Process    `json:"process,omitempty"`

	// For whole inputs.
	Join *Join `json:"join,omitempty"`
	Sort *Sort `json:"sort,omitempty"`
}

// Walk visits n's inputs, depth first, and then n.
func (n *Node) Walk(visit func(*Node)) {
	for _, input := range n.Inputs {
		input.Walk(visit)
	}
	visit(n)
}

// Read gives the columns of Table that the node's Fields name, or one row
// without columns if Table is empty. In a stream, Table is a source or a Detail
// table, whose hidden columns can be named too (by its Root's Fields), and Time
// is that table's own. Otherwise it is any table, a source, or a dimension's
// newest snapshot.
type Read struct {
	Table string `json:"table"`
	// Narrow says that the result's rows for a range of its time column need
	// only that range of Table, once both ends are rounded up to the result's
	// Bucket. It is for Derived tables that have a time column.
	Narrow bool `json:"narrow,omitempty"`
	// RollUp, if set, has the warehouse group Table's rows. Only an ad-hoc query has one.
	RollUp *RollUp `json:"-"`
}

// RollUp is a GROUP BY over the Columns of a stored table. It gives Keys, and then Measures or Folds.
type RollUp struct {
	// Where and Keys use no measure.
	Where, Keys []Expr
	// Grain, if set, widens the time column, which is then among Keys and in no other.
	Grain calendar.Unit
	// Measures are the columns of an Aggregate table whose states are merged.
	Measures []int
	// Folds are plain parts, without a filter, of a Detail table's bare columns. If its rows can
	// be taken back, they are counts and exact sums, of which the first counts the rows.
	Folds []Part
}

// Compute gives a column per expression. In a stream it may make any timestamp that is
// never NULL the Time, also of rows that had none.
type Compute struct {
	Exprs []Expr `json:"exprs"`
}

// Union gives the rows of all inputs, which agree on their types and Time.
type Union struct{}

// Lookup joins a stream to the snapshot of a dimension that goes with the day of
// column Day. It gives the input's columns and then the dimension's Columns.
type Lookup struct {
	Dimension string   `json:"dimension"`
	Columns   []string `json:"columns"`
	Day       int      `json:"day"`
	// Keys has an expression over the input for each key column, of its type.
	Keys []Expr `json:"keys"`
	// On is the rest of the condition, over the output columns.
	On    *Expr `json:"on,omitempty"`
	Outer bool  `json:"outer,omitempty"`
	// Restates keeps the input, and replaces a day's rows when another snapshot comes
	// into force for it. A lookup can do without only if batch's rows for that day take
	// the place of all that it gave: its input does not retract, Day is its table's
	// day, and no step after it keeps state.
	Restates bool `json:"restates,omitempty"`
}

// Join pairs the rows of two inputs whose keys are equal and not NULL. It gives
// the left columns and then the right ones.
type Join struct {
	// LeftKeys and RightKeys are columns of the inputs, of equal types in pairs.
	LeftKeys  []int `json:"left_keys"`
	RightKeys []int `json:"right_keys"`
	// On is the rest of the condition, over the left and then the right columns.
	On *Expr `json:"on,omitempty"`
	// KeepLeft and KeepRight keep that side's unmatched rows.
	KeepLeft  bool `json:"keep_left,omitempty"`
	KeepRight bool `json:"keep_right,omitempty"`
	// Mark gives each left row once, and in place of the right columns a boolean,
	// never NULL: whether the row has a partner. It is not set with either Keep.
	Mark bool `json:"mark,omitempty"`
}

// StreamJoin is a Join in which the right row's Time less the left's lies from Low
// to High, both included. calendar.Earliest and calendar.Latest stand for no bound,
// and a side without a Time has none. There may be no keys. It adds a last column:
// the left row's Time if there is such a row and it has one, else the right row's,
// else NULL. That is the node's Time if the left input has one.
type StreamJoin struct {
	Join
	Low  int64 `json:"low"`
	High int64 `json:"high"`
}

// AsOf pairs each left row with at most one right row of equal keys, none of them NULL:
// the one whose At is the greatest that is not after the left's. Of several such, it
// takes the greatest by their columns from left to right. It gives the left columns and
// then the right ones, and has the left's Time.
type AsOf struct {
	LeftKeys  []int `json:"left_keys"`
	RightKeys []int `json:"right_keys"`
	// LeftAt and RightAt are columns of one type: timestamp, datetime, date or bigint. A NULL matches nothing.
	LeftAt  int `json:"left_at"`
	RightAt int `json:"right_at"`
	// Strict leaves out the right rows with an equal At.
	Strict bool `json:"strict,omitempty"`
	// Forward takes the least At that is not before the left's instead.
	Forward bool `json:"forward,omitempty"`
	// OrOldest gives a left row that is before all right rows the one with the least At.
	OrOldest bool `json:"or_oldest,omitempty"`
	KeepLeft bool `json:"keep_left,omitempty"`
}

// Upsert turns the messages of a change log into its rows. Its input reads the
// source, never retracts, and has the source's declared columns that are needed, and
// then ChangeFields. It gives the declared ones, for the winning version of each id
// that is not a delete. With History it instead gives every version, deletes too, with
// the declared columns and then Deleted and CommittedAt; of an id's versions with one
// commit time only the last is given.
type Upsert struct {
	ID      []int `json:"id"`
	History bool  `json:"history,omitempty"`
}

// Session finds runs of rows with equal Keys in which each Time is at most Gap
// after the one before. It gives each run's rows with two more columns: the first
// Time, which is the node's Time, and the last plus Gap.
type Session struct {
	Keys []int `json:"keys"`
	Gap  int64 `json:"gap"`
	// NoEnd, for a plan that does not use the second of those columns, leaves it
	// NULL, so that a run that grows at its end takes no row back.
	NoEnd bool `json:"no_end,omitempty"`
}

// First gives the row that is first in Order among those with equal Keys whose
// Times share a Bucket, or among all with equal Keys if Bucket is zero. The remaining
// columns, from left to right, break ties.
type First struct {
	Keys   []int           `json:"keys"`
	Bucket calendar.Bucket `json:"bucket"`
	Order  []Order         `json:"order"`
	// More is the number of rows after the first that it also gives.
	More int64 `json:"more,omitempty"`
}

// Order is a sort key.
type Order struct {
	Column     int  `json:"column"`
	Descending bool `json:"descending,omitempty"`
	NullsFirst bool `json:"nulls_first,omitempty"`
}

// Sort orders rows, skips Offset of them and keeps Limit, or all if that is negative.
type Sort struct {
	Order  []Order `json:"order,omitempty"`
	Offset int64   `json:"offset,omitempty"`
	Limit  int64   `json:"limit"`
}

// Window adds one column: a window function over the input's columns.
type Window struct {
	Partition []int   `json:"partition,omitempty"`
	Order     []Order `json:"order,omitempty"`
	// Func is row_number, rank, dense_rank, ntile (of N), lag or lead (of Arg by
	// N rows), first_value or last_value (of Arg); or empty for State over Arg.
	Func  string `json:"func,omitempty"`
	State *State `json:"state,omitempty"`
	Arg   int    `json:"arg"` // -1 for none
	N     int64  `json:"n,omitempty"`
	// Frame is nil for SQL's default: up to the current row's last peer.
	Frame *Frame `json:"frame,omitempty"`
	// Bucket, in a stream, is set if the Times of a partition's rows share one.
	Bucket calendar.Bucket `json:"bucket,omitzero"`
}

// Frame is ROWS BETWEEN, as distances from the current row; preceding rows are
// negative, and an unbounded end is calendar.Earliest or calendar.Latest.
type Frame struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Range makes it RANGE BETWEEN. From and To are then 0 for the row's peers. For an offset they bound
	// the distance in time, if the order is by a timestamp, and otherwise only have its sign.
	Range *Range `json:"range,omitempty"`
}

// Range has the columns that decide a RANGE frame. Key sorts as the window's one Order does, and
// the frame has the rows whose Key lies from the current row's Start to its End. Those are of
// Key's type, or -1 for an end without an offset; so is Key if both are.
type Range struct {
	Key   int `json:"key"`
	Start int `json:"start"`
	End   int `json:"end"`
}

// UpTo lists the columns 0 to n-1.
func UpTo(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}
