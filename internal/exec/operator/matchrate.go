package operator

import (
	"slices"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/state"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

const (
	// The sample of keys is halved when it has over mostSampled rows, if leastSampled are then left.
	mostSampled, leastSampled = 1 << 14, 1 << 10
	// The sample is given up when it has made this many more pairs than the join has rows, as a hot key does.
	sparePairs = 1 << 20
	// A key's level is the number of leading zeros of its hash. These three follow the levels.
	nullLevel, totalLevel, lowestLevel = 65, 66, 67
)

// Matches is how many rows one side of a join has, and how many of them have a partner.
type Matches struct {
	Rows    int64 `json:"rows"`
	Matched int64 `json:"matched"`
	// Estimated is set if Matched is from a sample of the keys.
	Estimated bool `json:"estimated,omitempty"`
}

// MatchRate counts the rows of a join that have partners. The join itself need not know
// that, so this runs it again as an outer join, on a sample of keys that thins out as they grow.
type MatchRate struct {
	// Sample takes the rows that Sampler lets through.
	Sample Stateful

	table *state.Table
	keys  [2][]int
	width int // of the left side
	// counts has, by level, each side's rows and then each side's unmatched ones.
	counts, saved [lowestLevel + 1][4]int64
	scratch       []byte
	pairs         int64 // since the task started
}

// NewMatchRate returns the MatchRate of a StreamJoin or AsOf that has keys, or of a Lookup.
func NewMatchRate(n *plan.Node, zone *calendar.Zone, tables Tables) (*MatchRate, error) {
	m := &MatchRate{table: tables("counts"), width: len(n.Inputs[0].Fields)}
	err := each(m.table, "", 0, lowestLevel, func(e state.Entry) error {
		if len(e.Value) != 1 || e.Value[0] > 3 {
			return errDamagedState
		}
		m.counts[e.Time][e.Value[0]] = e.Weight
		return nil
	})
	outer := *n
	switch m.saved = m.counts; {
	case err != nil:
	case n.AsOf != nil:
		outer.AsOf = new(*n.AsOf)
		outer.AsOf.KeepLeft, m.keys = true, [2][]int{n.AsOf.LeftKeys, n.AsOf.RightKeys}
		m.Sample = NewAsOf(&outer, tables, SinkFunc(m.countUnmatched))
	case n.StreamJoin != nil:
		spec := new(*n.StreamJoin)
		spec.KeepLeft, spec.KeepRight, spec.Mark = true, true, false
		outer.StreamJoin, outer.Fields, m.keys = spec, PairFields(n), [2][]int{spec.LeftKeys, spec.RightKeys}
		var sample *join
		sample, err = newPairingJoin(&outer, zone, tables, ignoreFailures, SinkFunc(m.countUnmatched))
		m.Sample = boundedSample{sample, m}
	}
	return m, err
}

// boundedSample keeps a figure for the status page from costing as much as the join.
type boundedSample struct {
	*join
	rate *MatchRate
}

// Apply implements Stateful.
func (s boundedSample) Apply(input int, b *column.Batch) (*column.Batch, error) {
	if m := s.rate; m.pairs > sparePairs+m.counts[totalLevel][0]+m.counts[totalLevel][1] {
		m.counts[lowestLevel][0] = nullLevel
		return nil, nil
	}
	return s.join.Apply(input, b)
}

func ignoreFailures(*column.Batch, *expr.Failures) error { return nil }

func (m *MatchRate) lowest() int { return int(m.counts[lowestLevel][0]) }

func (m *MatchRate) level(keys []*column.Vector, row int32) int {
	if slices.ContainsFunc(keys, func(v *column.Vector) bool { return v.Nulls[row] }) {
		return nullLevel
	}
	m.scratch = column.AppendKey(m.scratch[:0], keys, row)
	return levelOf(column.String(m.scratch))
}

// Sampler counts one side's rows, and passes those of the sample to next.
func (m *MatchRate) Sampler(side int, next Sink) Sink {
	var sel []int32
	return SinkFunc(func(b *column.Batch) error {
		keys := b.Pick(m.keys[side]).Cols
		sel = sel[:0]
		for _, row := range b.Sel {
			level, sign := m.level(keys, row), weight(b.Retracts(row))
			m.counts[totalLevel][side] += sign
			if m.counts[level][side] += sign; level >= m.lowest() && level != nullLevel {
				sel = append(sel, row)
			}
		}
		for m.sampled(m.lowest(), 0)+m.sampled(m.lowest(), 1) > mostSampled && m.sampled(m.lowest()+1, 0)+m.sampled(m.lowest()+1, 1) >= leastSampled {
			m.counts[lowestLevel][0]++
		}
		return forward(next, b.Where(sel))
	})
}

func (m *MatchRate) sampled(from, counter int) (total int64) {
	for level := from; level < nullLevel; level++ {
		total += m.counts[level][counter]
	}
	return total
}

func (m *MatchRate) countUnmatched(b *column.Batch) error {
	m.pairs += int64(b.Len())
	right := &column.Batch{Cols: b.Cols[m.width:]}
	keys := [2][]*column.Vector{b.Pick(m.keys[0]).Cols, right.Pick(m.keys[1]).Cols}
	for _, row := range b.Sel {
		for side := range keys {
			if keys[1-side][0].Nulls[row] {
				m.counts[m.level(keys[side], row)][2+side] += weight(b.Retracts(row))
			}
		}
	}
	return nil
}

// Counting returns a Finder that counts, exactly, the rows whose keys find has.
func (m *MatchRate) Counting(find Finder) Finder {
	return func(day calendar.Day, keys *column.Batch, found []int32) (*column.Batch, error) {
		rows, err := find(day, keys, found)
		for i := 0; err == nil && i < keys.Len(); i++ {
			sign := weight(keys.Retracts(keys.Sel[i]))
			if m.counts[totalLevel][0] += sign; found[keys.Sel[i]] < 0 {
				m.counts[nullLevel][0] += sign
			}
		}
		return rows, err
	}
}

// Matches returns the counts of the left side, or of the right for 1. It has none once the sample is given up.
func (m *MatchRate) Matches(side int) Matches {
	if m.lowest() == nullLevel {
		return Matches{Estimated: true}
	}
	rows := m.counts[totalLevel][side]
	matches := Matches{Rows: rows, Matched: rows - m.counts[nullLevel][side], Estimated: m.lowest() > 0}
	if sampled := m.sampled(m.lowest(), side); sampled > 0 {
		matches.Matched -= int64(float64(matches.Matched)*float64(m.sampled(m.lowest(), 2+side))/float64(sampled) + 0.5)
	} else if m.Sample != nil {
		matches.Matched = 0
	}
	return matches
}

// Save brings its state table up to date. The rows of the levels that it has left are not needed.
func (m *MatchRate) Save() error {
	for level := range m.counts {
		for counter, n := range m.counts[level] {
			if change := n - m.saved[level][counter]; change != 0 && level >= m.lowest() {
				if err := m.table.Add("", state.Entry{Time: int64(level), Value: string([]byte{byte(counter)}), Weight: change}); err != nil {
					return err
				}
			}
		}
	}
	m.saved = m.counts
	return nil
}
