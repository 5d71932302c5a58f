package record

import (
	"encoding/binary"
	"slices"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// Origin says where a record's events came from. It is zero unless that is a file.
type Origin struct {
	Load, File string
	// Staged events count only once their load has replaced another, and are then read from the lake.
	Staged bool
}

// lineage is the same for events from anywhere, so that they can share a lake file.
var lineage = []Column{{Name: plan.Line, Meta: true}, {Name: plan.Load, Meta: true}, {Name: plan.File, Meta: true}}

// StagedLoad returns the load if it is staged, and else "".
func (o Origin) StagedLoad() string {
	if o.Staged {
		return o.Load
	}
	return ""
}

func (o Origin) appendOrigin(data []byte) []byte {
	if data = append(binary.AppendUvarint(data, uint64(len(o.Load))), o.Load...); o.Load == "" {
		return data
	}
	if data = append(append(binary.AppendUvarint(data, uint64(len(o.File))), o.File...), 0); o.Staged {
		data[len(data)-1] = 1
	}
	return data
}

func (r *Record) readOrigin(in *column.Reader) {
	if r.Load = readText(in); r.Load != "" {
		r.File, r.Staged, r.stored = readText(in), in.Uvarint() == 1, r.stored+1
	}
	r.Columns = append(r.Columns, lineage...)
}

// withOrigin adds to the stored columns those that are the same in all of n rows.
func (r *Record) withOrigin(cols []*column.Vector, n int, wanted func(int) bool) []*column.Vector {
	for i, c := range r.Columns[r.stored:] {
		var v *column.Vector
		switch {
		case !wanted(r.stored + i):
		case c.Name == plan.Line:
			v = &column.Vector{Type: column.BigintType, Ints: make([]int64, n)}
		case c.Name == plan.Load:
			v = &column.Vector{Type: column.TextType, Texts: slices.Repeat([]string{r.Load}, n)}
		default:
			v = &column.Vector{Type: column.TextType, Texts: slices.Repeat([]string{r.File}, n)}
		}
		if cols = append(cols, v); v != nil {
			v.Nulls = slices.Repeat([]bool{r.Load == ""}, n)
		}
	}
	return cols
}
