package operator

import (
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/state"
)

// partitions is for a step that needs all rows of a key to tell what a change does.
// It decodes those of the keys that an input touches into one batch.
type partitions struct {
	changes
	codec codec
	table *state.Table
	// extent, if set, narrows a key's rows to the times that a change from one time to another needs.
	extent func(key string, from, to int64) (int64, int64, error)

	// loaded has each key's rows together, as they are before or after the change.
	loaded  *column.Batch
	columns vectors
	// present lists the rows of loaded that exist before the change, and after it.
	present [2][]int32
	// origins gives, for each row of loaded, its entry.
	origins []state.Entry
	keyEnds []keyEnd

	stored    []state.Entry
	revisions []revision
}

// keyEnd says where a key's rows end in each of present.
type keyEnd struct {
	key  string
	ends [2]int
}

func newPartitions(fields []column.Field, keys []int, time int, table *state.Table) *partitions {
	p := &partitions{codec: newCodec(len(fields), keys, time), table: table, loaded: column.NewBatch(column.Types(fields))}
	p.columns = p.codec.over(p.loaded.Cols)
	return p
}

// load stores rows of b and loads their keys. It returns the rows that it left for later.
func (p *partitions) load(b *column.Batch) (rest *column.Batch, err error) {
	v := p.codec.over(b.Cols)
	p.group(b, v.keys)
	p.loaded.Reset()
	p.present, p.origins, p.keyEnds = [2][]int32{p.present[before][:0], p.present[after][:0]}, p.origins[:0], p.keyEnds[:0]
	done := 0
	for ; done < len(p.keys) && p.loaded.N < 2*StepRows; done++ {
		p.prefetch(done, minTime, maxTime, p.table)
		if changed := p.of(done, &v); len(changed) > 0 {
			if err := p.loadKey(p.keys[done], changed); err != nil {
				return nil, err
			}
		}
	}
	p.loaded.SelectAll(p.loaded.N)
	return p.from(done), nil
}

func (p *partitions) loadKey(key string, changed []state.Entry) (err error) {
	from, to := int64(minTime), int64(maxTime)
	if p.extent != nil {
		if from, to, err = p.extent(key, changed[0].Time, changed[len(changed)-1].Time); err != nil {
			return err
		}
	}
	if p.stored, err = readRange(p.stored[:0], p.table, key, from, to); err != nil {
		return err
	}
	p.revisions = revise(p.revisions[:0], p.stored, changed)
	for _, r := range p.revisions {
		for copies := range max(r.weights[before], r.weights[after]) {
			if err := p.columns.decode(key, r.Entry); err != nil {
				return err
			}
			for when, weight := range r.weights {
				if copies < weight {
					p.present[when] = append(p.present[when], int32(p.loaded.N))
				}
			}
			p.loaded.N, p.origins = p.loaded.N+1, append(p.origins, r.Entry)
		}
	}
	p.keyEnds = append(p.keyEnds, keyEnd{key, [2]int{len(p.present[before]), len(p.present[after])}})
	return addAll(p.table, key, changed)
}

// eachKey visits the rows that each key has before or after the change.
func (p *partitions) eachKey(when int, visit func(key string, rows []int32) error) error {
	start := 0
	for _, k := range p.keyEnds {
		if err := visit(k.key, p.present[when][start:k.ends[when]]); err != nil {
			return err
		}
		start = k.ends[when]
	}
	return nil
}
