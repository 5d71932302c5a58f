package operator

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/state"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/sql/usercode"
)

// process runs a processor on a key's events as they were and as they are, from the
// last checkpoint before a change, and gives the difference. So the processor itself
// sees only events in order, and never one that is taken back.
type process struct {
	changes
	spec              *plan.Process
	processor         *usercode.Processor
	codec             codec
	rows, checkpoints *state.Table

	// events has a row for each of revisions, and order lists them as the processor is to see them.
	revisions []revision
	events    *column.Batch
	order     []int

	// An entry of emitted or failures is that of its cause, followed by the emitted values or the reason.
	emitted, failures outcomes
}

// outcomes gathers signed rows that start with an input row.
type outcomes struct {
	*output
	columns vectors
	own     *column.Batch // one row of the columns after the input's
	entries []state.Entry
}

func newOutcomes(n *plan.Node, own []column.Field, next Sink) outcomes {
	fields := slices.Concat(n.Inputs[0].Fields, own)
	out := newOutput(fields, next)
	return outcomes{output: out, own: column.NewBatch(column.Types(own)), columns: newCodec(len(fields), n.Process.Keys, n.Time).over(out.Cols)}
}

func (o *outcomes) add(cause state.Entry, weight int64, values ...column.Value) {
	o.own.Reset()
	o.own.AppendValues(values...)
	o.entries = append(o.entries, state.Entry{Time: cause.Time, Value: string(column.AppendKey([]byte(cause.Value), o.own.Cols, 0)), Weight: weight})
}

// settle gives those of a key's rows that have not cancelled.
func (o *outcomes) settle(key string) error {
	entries := consolidate(o.entries)
	o.entries = o.entries[:0]
	for _, e := range entries {
		if err := o.give(e.Weight, func() error { return o.columns.decode(key, e) }); err != nil {
			return err
		}
	}
	return nil
}

// NewProcess returns the operator of a Process.
func NewProcess(n *plan.Node, tables Tables, report Reporter, next Sink) (Stateful, error) {
	input := n.Inputs[0]
	_, processor, _ := usercode.Find(n.Process.Name)
	if processor == nil {
		return nil, fmt.Errorf("this program has no processor %s", n.Process.Name)
	}
	reportAll := SinkFunc(func(b *column.Batch) error {
		var failed expr.Failures
		for _, row := range b.Sel {
			failed.Add(row, n.Process.Name+": "+b.Cols[len(input.Fields)].Texts[row])
		}
		return report(b, &failed)
	})
	return &process{
		spec: n.Process, processor: processor, codec: newCodec(len(input.Fields), n.Process.Keys, input.Time),
		rows: tables("rows"), checkpoints: tables("checkpoints"), events: column.NewBatch(column.Types(input.Fields)),
		emitted:  newOutcomes(n, n.Fields[len(input.Fields):], next),
		failures: newOutcomes(n, []column.Field{{Type: column.TextType}}, reportAll),
	}, nil
}

// Apply implements Stateful.
func (p *process) Apply(_ int, b *column.Batch) (*column.Batch, error) {
	v := p.codec.over(b.Cols)
	p.group(b, v.keys)
	done := 0
	for read := 0; done < len(p.keys) && read < StepRows && !p.emitted.full(); done++ {
		p.prefetch(done, minTime, maxTime, p.rows)
		if changed := p.of(done, &v); len(changed) > 0 {
			if err := p.revise(p.keys[done], changed); err != nil {
				return nil, err
			}
			read += len(p.revisions)
		}
	}
	return p.from(done), cmp.Or(p.failures.finish(), p.emitted.finish())
}

func (p *process) revise(key string, changed []state.Entry) error {
	start, err := rewind(p.checkpoints, key, changed[0].Time)
	if err != nil {
		return err
	}
	if err := p.load(key, start.Time, changed); err != nil {
		return err
	}
	for _, when := range []int{before, after} {
		if err := p.run(key, start, when); err != nil {
			return err
		}
	}
	return cmp.Or(p.failures.settle(key), p.emitted.settle(key), addAll(p.rows, key, changed))
}

// load reads a key's events from a time on, with a change to them.
func (p *process) load(key string, from int64, changed []state.Entry) error {
	stored, err := readRange(nil, p.rows, key, from, maxTime)
	if err != nil {
		return err
	}
	p.revisions, p.order = revise(p.revisions[:0], stored, changed), p.order[:0]
	p.events.Reset()
	columns := p.codec.over(p.events.Cols)
	for i, r := range p.revisions {
		if err := columns.decode(key, r.Entry); err != nil {
			return err
		}
		p.order = append(p.order, i)
	}
	slices.SortStableFunc(p.order, func(i, j int) int {
		order := cmp.Compare(p.revisions[i].Time, p.revisions[j].Time)
		for _, c := range p.spec.Args {
			if order == 0 {
				order = column.Compare(p.events.Cols[c], i, p.events.Cols[c], j)
			}
		}
		return order
	})
	return nil
}

// run calls the processor with the loaded events before or after the change.
func (p *process) run(key string, start state.Entry, when int) error {
	r, err := p.resume(start, weight(when == before))
	if err != nil {
		return err
	}
	values, since := make([]column.Value, len(p.spec.Args)), 0
	for _, i := range p.order {
		event := p.revisions[i]
		if event.weights[when] == 0 {
			continue
		}
		if when == after && since >= processCheckpointRows && event.Time > r.now {
			if err := r.checkpoint(key); err != nil {
				return err
			}
			since = 0
		}
		for at, c := range p.spec.Args {
			values[at] = p.events.Cols[c].Get(i)
		}
		for range event.weights[when] {
			r.event(event.Entry, values)
			since++
		}
	}
	r.fireBefore(maxTime)
	return nil
}
