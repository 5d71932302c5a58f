package flow

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// Join is a step whose match rate a task counts.
type Join struct {
	ID    string
	Table *plan.Table
	// Sides names what each side reads.
	Sides [2]string
	// Both is set if the right side's rows are counted too.
	Both bool
}

func countsMatches(n *plan.Node) bool {
	return n.Lookup != nil || n.StreamJoin != nil && len(n.StreamJoin.LeftKeys) > 0 || n.AsOf != nil && len(n.AsOf.LeftKeys) > 0
}

// Joins lists the joins on keys of the tables that are written.
func (g *Graph) Joins() (joins []Join) {
	for _, t := range g.tables {
		t.Root.Walk(func(n *plan.Node) {
			if !g.written[t] || !countsMatches(n) {
				return
			}
			j := Join{ID: g.names[n], Table: t, Both: n.StreamJoin != nil}
			for side, input := range n.Inputs {
				j.Sides[side] = tablesRead(input)
			}
			if n.Lookup != nil {
				j.Sides[1] = n.Lookup.Dimension
			}
			joins = append(joins, j)
		})
	}
	return joins
}

func tablesRead(root *plan.Node) string {
	var names []string
	root.Walk(func(n *plan.Node) {
		if n.Read != nil && !slices.Contains(names, n.Read.Table) {
			names = append(names, n.Read.Table)
		}
	})
	return strings.Join(names, " and ")
}

// matchRate prepares to count n's matches, if it is a join that a speed task writes for. It returns nil otherwise.
func (b builder) matchRate(t *plan.Table, n *plan.Node) (*operator.MatchRate, error) {
	if b.graph.options.Tasks == 0 || !b.graph.written[t] || !countsMatches(n) {
		return nil, nil
	}
	rate, err := operator.NewMatchRate(n, b.graph.project.Zone, b.tables(b.graph.names[n]+"matches/"))
	b.rates[n] = rate
	return rate, err
}

// sample makes the inputs of a join feed its match rate too, and returns the queues that this adds.
func (b builder) sample(n *plan.Node, rate *operator.MatchRate, inputs []operator.Sink) (queues []*queue) {
	for side := 0; rate != nil && rate.Sample != nil && side < len(inputs); side++ {
		q := &queue{name: b.graph.names[n] + "matches/" + strconv.Itoa(side), step: rate.Sample, input: side}
		inputs[side], queues = &operator.Fork{Sinks: []operator.Sink{inputs[side], rate.Sampler(side, q)}}, append(queues, q)
	}
	return queues
}

// Matches gives the counts of both sides of each join, by its ID.
func (t *Task) Matches() map[string][2]operator.Matches {
	matches := map[string][2]operator.Matches{}
	for n, rate := range t.rates {
		matches[t.graph.names[n]] = [2]operator.Matches{rate.Matches(0), rate.Matches(1)}
	}
	return matches
}

// Shed frees the rows that the samples no longer need. No rows may be waiting.
func (t *Task) Shed() error {
	for _, rate := range t.rates {
		if err := rate.Shed(); err != nil {
			return err
		}
	}
	return nil
}
