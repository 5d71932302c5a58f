package operator

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/state"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// probeRows is how many rows are looked up together, so that their cache misses overlap.
const probeRows = 256

// join pairs the rows of two streams. A pair is given when its second row comes. A row
// of a preserved side is given alone at once, and taken back when it gets a partner.
type join struct {
	arena
	sides  [2]*joinSide
	mark   bool
	on     *expr.Program
	failed expr.Failures
	report Reporter
	out    *output

	// pairs has the left and the right columns, and the time.
	pairs    *column.Batch
	probing  []int32   // for each pair, its row of the input
	partners []partner // for each pair, its stored row, if that side is preserved
	formed   int
	// own counts the pairs of each row of the input, and theirs of each stored row that it met.
	own    []int64
	theirs []matchCount
	places map[xxh3.Uint128]int32 // in theirs
	alone  []int32
	keys   []string
	id     []byte
}

type joinSide struct {
	codec
	low, high int64 // a partner's time, less this side's
	first     int   // its first column in a pair
	rows      *state.Table
	// matches, for a preserved side, counts each distinct row's pairs under a hash of the row.
	matches *state.Table
}

type partner struct {
	key string
	state.Entry
}

// matchCount is by how much the pairs of a stored row have changed.
type matchCount struct {
	partner
	id    [16]byte // its key in matches
	pairs int64
}

// NewJoin returns the operator of a StreamJoin. The failures that it reports are
// among rows that have the left and the right columns, and the time.
func NewJoin(n *plan.Node, zone *calendar.Zone, tables Tables, report Reporter, next Sink) (Stateful, error) {
	if spec := n.StreamJoin; spec.Mark && spec.On == nil && spec.Low <= calendar.Earliest && spec.High >= calendar.Latest {
		return newSemiJoin(n, tables, next), nil
	}
	return newPairingJoin(n, zone, tables, report, next)
}

func newPairingJoin(n *plan.Node, zone *calendar.Zone, tables Tables, report Reporter, next Sink) (*join, error) {
	spec, left, right := n.StreamJoin, n.Inputs[0], n.Inputs[1]
	j := &join{mark: spec.Mark, report: report, out: newOutput(n.Fields, next), places: map[xxh3.Uint128]int32{}}
	j.pairs = column.NewBatch(column.Types(PairFields(n)))
	j.sides[0] = &joinSide{codec: newCodec(len(left.Fields), spec.LeftKeys, left.Time), low: spec.Low, high: spec.High, rows: tables("left")}
	j.sides[1] = &joinSide{codec: newCodec(len(right.Fields), spec.RightKeys, right.Time), low: -spec.High, high: -spec.Low, rows: tables("right"), first: len(left.Fields)}
	if spec.KeepLeft || spec.Mark {
		j.sides[0].matches = tables("left-matches")
	}
	if spec.KeepRight {
		j.sides[1].matches = tables("right-matches")
	}
	var err error
	if spec.On != nil {
		j.on, err = expr.Compile(*spec.On, zone)
	}
	return j, err
}

// PairFields lists the columns of the pairs on which a StreamJoin tests its condition.
func PairFields(n *plan.Node) []column.Field {
	return slices.Concat(n.Inputs[0].Fields, n.Inputs[1].Fields, n.Fields[len(n.Fields)-1:])
}

// Apply implements Stateful.
func (j *join) Apply(input int, b *column.Batch) (*column.Batch, error) {
	j.formed, j.own = 0, slices.Grow(j.own[:0], b.N)[:b.N]
	taken, err := j.probe(input, b)
	if err == nil {
		err = j.flushPairs(input, b)
	}
	if err == nil {
		err = j.settleOwn(input, b, b.Sel[:taken])
	}
	if err == nil {
		err = j.settleTheirs(1 - input)
	}
	if err != nil {
		return nil, err
	}
	return remaining(b, b.Sel[taken:]), j.out.finish()
}

// probe stores and pairs the first rows of b, and returns how many.
func (j *join) probe(input int, b *column.Batch) (taken int, err error) {
	s, other := j.sides[input], j.sides[1-input]
	mine, theirs := s.over(b.Cols), other.over(j.pairs.Cols[other.first:])
	var row int32
	var key string
	visit := func(e state.Entry) bool {
		for i := int64(0); i < e.Weight && err == nil; i++ {
			if err = theirs.decode(key, e); err != nil {
				break
			}
			if j.formed, j.probing = j.formed+1, append(j.probing, row); other.matches != nil {
				j.partners = append(j.partners, partner{key: key, Entry: e})
			}
			if endRow(j.pairs, b.Retracts(row)); j.pairs.N == column.BatchRows {
				err = j.flushPairs(input, b)
			}
		}
		return err == nil
	}
	for rows := range slices.Chunk(b.Sel, probeRows) {
		j.prefetch(s, other, &mine, rows)
		for i := range rows {
			if j.formed >= StepRows {
				return taken, nil
			}
			row, key, taken = rows[i], j.keys[i], taken+1
			if j.own[row] = 0; !mine.matchable(row) {
				continue
			}
			e := j.entry(&mine, b, row)
			if failed := other.rows.Ascend(key, e.Time+s.low, e.Time+s.high, visit); failed != nil {
				return 0, failed
			}
			if err == nil {
				err = s.rows.Add(key, e)
			}
			if err != nil {
				return 0, err
			}
		}
	}
	return taken, nil
}

// prefetch sets j.keys for some rows.
func (j *join) prefetch(s, other *joinSide, mine *vectors, rows []int32) {
	j.keys = j.keys[:0]
	from, to := calendar.Latest, calendar.Earliest
	for _, row := range rows {
		j.keys = append(j.keys, j.encode(mine.keys, row))
		from, to = min(from, mine.timeOf(row)), max(to, mine.timeOf(row))
	}
	other.rows.Prefetch(j.keys, from+s.low, to+s.high)
}

// flushPairs completes j.pairs, which has the stored side's columns, and gives those
// that meet the whole condition.
func (j *join) flushPairs(input int, b *column.Batch) error {
	if j.pairs.N == 0 {
		return nil
	}
	for i, v := range b.Cols {
		j.pairs.Cols[j.sides[input].first+i].AppendRows(v, j.probing)
	}
	j.pairs.SelectAll(len(j.probing))
	if timed, times := j.timeColumn(), j.pairs.Cols[len(j.pairs.Cols)-1]; timed >= 0 {
		times.AppendRows(j.pairs.Cols[timed], j.pairs.Sel)
	} else {
		times.AppendRows(times, slices.Repeat([]int32{-1}, j.pairs.N))
	}
	matched := j.pairs.Sel
	var err error
	if j.on != nil {
		if matched, err = j.report.sift(j.pairs, j.on.Select(j.pairs, &j.failed), &j.failed); err != nil {
			return err
		}
	}
	for _, pair := range matched {
		j.count(pair)
	}
	if !j.mark {
		err = forward(j.out.next, j.pairs.Where(matched))
	}
	j.pairs.Reset()
	j.probing, j.partners = j.probing[:0], j.partners[:0]
	return err
}

// timeColumn is the column of a pair that gives its time, or -1.
func (j *join) timeColumn() int {
	for _, s := range j.sides {
		if s.time >= 0 {
			return s.first + s.time
		}
	}
	return -1
}

func (j *join) count(pair int32) {
	sign := weight(j.pairs.Retracts(pair))
	if j.own[j.probing[pair]] += sign; len(j.partners) == 0 {
		return
	}
	p := j.partners[pair]
	id := j.identify(p.key, p.Entry)
	at, known := j.places[id]
	if !known {
		at = int32(len(j.theirs))
		j.places[id], j.theirs = at, append(j.theirs, matchCount{partner: p, id: id.Bytes()})
	}
	j.theirs[at].pairs += sign
}

func (j *join) identify(key string, e state.Entry) xxh3.Uint128 {
	j.id = append(binary.BigEndian.AppendUint64(append(j.id[:0], key...), uint64(e.Time)), e.Value...)
	return xxh3.Hash128(j.id)
}

func matchKey(id xxh3.Uint128) string {
	hash := id.Bytes()
	return string(hash[:])
}

// settleOwn records how many pairs the input's rows made, and gives those that made none.
func (j *join) settleOwn(input int, b *column.Batch, rows []int32) error {
	s := j.sides[input]
	if s.matches == nil {
		return nil
	}
	mine := s.over(b.Cols)
	j.alone = j.alone[:0]
	for _, row := range rows {
		if j.own[row] != 0 {
			id := j.identify(j.encode(mine.keys, row), j.entry(&mine, b, row))
			if err := s.matches.Add(matchKey(id), state.Entry{Weight: j.own[row]}); err != nil {
				return err
			}
		}
		if j.own[row] == 0 || j.mark {
			j.alone = append(j.alone, row)
		}
	}
	for rows := range slices.Chunk(j.alone, column.BatchRows) {
		for c, v := range b.Cols {
			j.out.Cols[s.first+c].AppendRows(v, rows)
		}
		for _, row := range rows {
			j.completeAlone(input, j.own[row] != 0)
			endRow(j.out.Batch, b.Retracts(row))
		}
		if err := j.out.flush(); err != nil {
			return err
		}
	}
	return nil
}

// settleTheirs gives or takes back the stored rows that have lost their last partner or gained their first.
func (j *join) settleTheirs(side int) error {
	if len(j.theirs) == 0 {
		return nil
	}
	s := j.sides[side]
	defer func() {
		clear(j.theirs)
		clear(j.places)
		j.theirs = j.theirs[:0]
	}()
	columns := s.over(j.out.Cols[s.first:])
	for counts := range slices.Chunk(j.theirs, probeRows) {
		j.keys = j.keys[:0]
		for i := range counts {
			j.keys = append(j.keys, column.String(counts[i].id[:])) // a table keeps no key that it is given
		}
		s.matches.Prefetch(j.keys, 0, 0)
		for i, key := range j.keys {
			c := &counts[i]
			if c.pairs == 0 {
				continue
			}
			had, err := firstEntry(s.matches, key, 0, 0)
			if err == nil {
				err = s.matches.Add(key, state.Entry{Weight: c.pairs})
			}
			if matched := had.Weight+c.pairs != 0; err == nil && matched != (had.Weight != 0) {
				err = j.flip(side, c.Weight, matched, func() error { return columns.decode(c.key, c.Entry) })
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// flip gives the difference for copies of a row that has become matched, or unmatched.
func (j *join) flip(side int, copies int64, matched bool, fill func() error) error {
	if j.mark || matched {
		if err := j.giveAlone(side, -copies, !matched, fill); err != nil || !j.mark {
			return err
		}
	}
	return j.giveAlone(side, copies, matched, fill)
}

// giveAlone gives a row of one side, which fill adds.
func (j *join) giveAlone(side int, weight int64, matched bool, fill func() error) error {
	return j.out.give(weight, func() error {
		err := fill()
		if err == nil {
			j.completeAlone(side, matched)
		}
		return err
	})
}

// completeAlone ends the next row that has only one side, with NULLs for the other side or with its mark.
func (j *join) completeAlone(side int, matched bool) {
	s, other, cols := j.sides[side], j.sides[1-side], j.out.Cols
	if j.mark {
		cols[s.width].AppendInt(boolean(matched))
	} else {
		for _, v := range cols[other.first:][:other.width] {
			v.AppendNull()
		}
	}
	appendTime(cols, s.first, s.time)
}

// appendTime ends a join's row with the time of the side whose columns start at first.
func appendTime(cols []*column.Vector, first, time int) {
	if last := cols[len(cols)-1]; time < 0 {
		last.AppendNull()
	} else {
		last.AppendInt(cols[first+time].Ints[last.Len()])
	}
}

func boolean(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
