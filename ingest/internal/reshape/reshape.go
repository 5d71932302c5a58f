// Package reshape gives stored events the columns that a reader asks for, though
// the source may have been declared otherwise when they were taken in.
package reshape

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tideline-data/tideline/ingest/internal/record"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/format/decode"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// Shape maps stored columns to requested ones. It is for one goroutine.
type Shape struct {
	source *plan.Source
	inputs []plan.Input
	// meta marks the inputs that are among plan.ChangeFields, and lineage the others that are not declared.
	meta, lineage []bool
	dialect       plan.Dialect
	zone          *calendar.Zone
	stored        []record.Column
	// from has, for each input, its stored column, or -1; len(stored) is the undeclared fields.
	from []int
	// unstamped is set if change fields are wanted of a version 1 record, which has none.
	unstamped bool
}

// New checks a request. Call Bind before Apply.
func New(r source.Request, zone *calendar.Zone) (*Shape, error) {
	s := &Shape{source: r.Source, dialect: r.Source.Dialect, zone: zone, from: make([]int, len(r.Columns)), meta: make([]bool, len(r.Columns))}
	s.lineage = make([]bool, len(r.Columns))
	changeFields, lineageFields := plan.ChangeFields(), append(plan.LineageFields(), column.Field{Name: Undeclared, Type: column.TextType})
	for i, at := range r.Source.Index(r.Columns...) {
		switch meta, lineage := column.Find(changeFields, r.Columns[i]), column.Find(lineageFields, r.Columns[i]); {
		case at >= 0:
			s.inputs = append(s.inputs, r.Source.Columns[at])
		case meta >= 0 && r.Source.ChangeLog():
			s.inputs, s.meta[i] = append(s.inputs, plan.Input{Field: changeFields[meta]}), true
		case lineage >= 0:
			s.inputs, s.lineage[i] = append(s.inputs, plan.Input{Field: lineageFields[lineage]}), true
		default:
			return nil, diag.New(diag.NotFound, "source %s has no column %s", r.Source.Name, r.Columns[i])
		}
	}
	return s, nil
}

// Source returns the name of the source that was asked for.
func (s *Shape) Source() string { return s.source.Name }

// ChangeLog reports whether the source is one, so that some of its rows may be deletes.
func (s *Shape) ChangeLog() bool { return s.source.ChangeLog() }

// Bind prepares for batches of the stored columns followed by the undeclared
// fields, and returns the test for which of those Apply reads. A column is found
// by its name, or else by the field that it was read from.
func (s *Shape) Bind(stored []record.Column) func(int) bool {
	if s.stored == nil || !slices.Equal(stored, s.stored) {
		s.stored = stored
		for i, in := range s.inputs {
			switch {
			case s.lineage[i] && in.Name == Undeclared:
				s.from[i] = len(stored)
			case s.meta[i] || s.lineage[i]:
				s.from[i] = slices.Index(stored, record.Column{Name: in.Name, Meta: true})
			default:
				s.from[i] = find(stored, in)
			}
		}
		s.unstamped = slices.Contains(s.meta, true) && !slices.Contains(stored, record.Column{Name: plan.Arrival, Meta: true})
	}
	var id []int
	if s.unstamped {
		id = s.id(stored)
	}
	nested := slices.ContainsFunc(s.inputs, func(in plan.Input) bool { return in.Type.Nested() })
	return func(i int) bool {
		return slices.Contains(s.from, i) || slices.Contains(id, i) || nested && i == len(stored)
	}
}

func find(stored []record.Column, in plan.Input) int {
	if at := slices.IndexFunc(stored, func(c record.Column) bool { return !c.Meta && strings.EqualFold(c.Name, in.Name) }); at >= 0 {
		return at
	}
	for at, c := range stored {
		if !c.Meta && strings.EqualFold(cmp.Or(c.From, c.Name), cmp.Or(in.From, in.Name)) {
			return at
		}
	}
	return len(stored)
}

// Apply returns the requested columns of b, sharing its vectors where it can.
func (s *Shape) Apply(b *column.Batch) *column.Batch {
	out := &column.Batch{Cols: make([]*column.Vector, len(s.inputs)), N: b.N, Sel: b.Sel, Retract: b.Retract}
	for i, in := range s.inputs {
		if s.meta[i] {
			out.Cols[i], out.Retract = s.changeField(b, i), nil
			continue
		}
		if s.lineage[i] {
			out.Cols[i] = s.lineageField(b, i)
			continue
		}
		switch v := b.Cols[s.from[i]]; {
		case v == nil:
			out.Cols[i] = Nulls(in.Type, b.N)
		case s.from[i] == len(s.stored):
			out.Cols[i] = decode.Fill(in, s.dialect, s.zone, v)
		case v.Type != in.Type && v.Type.Nested() && in.Type.Nested():
			out.Cols[i] = s.widen(v, in, b.Cols[len(s.stored)])
		case v.Type != in.Type:
			out.Cols[i] = s.convert(v, in)
		default:
			out.Cols[i] = v
		}
	}
	if s.source.Format == plan.FormatDebezium {
		s.dropPlaceholders(out)
	}
	return out
}

// Nulls returns a vector of n NULLs.
func Nulls(t column.Type, n int) *column.Vector {
	v := column.NewVector(t, n)
	for row := range v.Nulls {
		v.Nulls[row] = true
	}
	return v
}

// widen is convert for lists and structs. One that came with more members than were
// declared then is whole among the undeclared fields, and is read from there.
func (s *Shape) widen(v *column.Vector, in plan.Input, undeclared *column.Vector) *column.Vector {
	out := s.convert(v, in)
	if undeclared == nil {
		return out
	}
	whole := decode.Fill(in, s.dialect, s.zone, undeclared)
	for row, absent := range whole.Nulls {
		if !absent {
			out.Set(row, whole.Get(row))
		}
	}
	return out
}

// convert reads stored values as if they arrived now, under the new declaration.
// One that would be rejected becomes NULL.
func (s *Shape) convert(v *column.Vector, in plan.Input) *column.Vector {
	dialect, printAs := plan.Dialect{DecimalMark: "."}, v.Type
	switch v.Type.Kind {
	case column.Text:
		dialect = s.dialect
	case column.Timestamp, column.Date:
		in.Format = ""
		if in.Type.Kind == column.Date {
			printAs = column.DateType
		}
	default:
	}
	objects := Nulls(column.TextType, v.Len())
	for row := range v.Nulls {
		x := v.Get(row)
		if x.Null {
			continue
		}
		if printAs != v.Type {
			x.Int = int64(s.zone.DayOf(x.Int))
		}
		if quoted, err := json.Marshal(x.Format(printAs, s.zone)); err == nil {
			objects.Set(row, column.Value{Text: `{"v":` + string(quoted) + `}`})
		}
	}
	in.Name, in.From = "v", ""
	return decode.Fill(in, dialect, s.zone, objects)
}
