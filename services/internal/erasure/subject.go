package erasure

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/format/value"
)

// subject is whoever is being erased, known by some values of some columns. It is safe for concurrent use.
type subject struct {
	*mentions
	// values is by column, which may be a dotted path into lists and structs.
	values  map[string][]string
	columns []string
	zone    *calendar.Zone

	mu    sync.Mutex
	typed map[column.Field]itemSet
}

// itemSet holds values of one type, each as a column.Item.
type itemSet struct {
	items map[string]bool
	// numbers has them too if they are bigints, which are then found without being encoded.
	numbers map[int64]bool
}

func newSubject(values map[string][]string, zone *calendar.Zone) *subject {
	return &subject{
		mentions: newMentions(slices.Concat(slices.Collect(maps.Values(values))...)),
		values:   values, columns: slices.Sorted(maps.Keys(values)), zone: zone, typed: map[column.Field]itemSet{},
	}
}

// locate returns the path from a field to the named column, and that column's type.
func locate(f column.Field, name string) (path []string, leaf column.Type, found bool) {
	if prefix := f.Name + "."; len(name) > len(prefix) && strings.EqualFold(name[:len(prefix)], prefix) {
		path = strings.Split(name[len(prefix):], ".")
	} else if !strings.EqualFold(name, f.Name) {
		return nil, leaf, false
	}
	leaf = f.Type
	for rest := path; leaf.IsList() || len(rest) > 0; {
		if leaf.IsList() {
			leaf = leaf.Element()
			continue
		}
		at := column.Find(leaf.Fields(), rest[0])
		if at < 0 {
			return nil, leaf, false
		}
		leaf, rest = leaf.Fields()[at].Type, rest[1:]
	}
	return path, leaf, !leaf.Nested()
}

// Names implements ingest.Subject.
func (s *subject) Names(f column.Field) bool {
	return slices.ContainsFunc(s.columns, func(name string) bool {
		_, _, found := locate(f, name)
		return found
	})
}

// valuesOf lists the values for a column, however its name is written.
func (s *subject) valuesOf(name string) (values []string) {
	for _, own := range s.columns {
		if strings.EqualFold(own, name) {
			values = append(values, s.values[own]...)
		}
	}
	return values
}

// items returns those of a column's values that a type can hold.
func (s *subject) items(name string, t column.Type) itemSet {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := column.Field{Name: name, Type: t}
	if s.typed[key].items == nil {
		s.typed[key] = itemSet{map[string]bool{}, map[int64]bool{}}
		for _, text := range s.values[name] {
			if x, ok := s.parse(text, t); ok {
				s.typed[key].items[string(x.AppendItem(nil, t))], s.typed[key].numbers[x.Int] = true, true
			}
		}
	}
	return s.typed[key]
}

func (s *subject) parse(text string, t column.Type) (column.Value, bool) {
	x, err := (&value.Parser{Type: t, Zone: s.zone, Style: value.Style{Mark: "."}}).Parse(text, false)
	return x, err == nil && !x.Null
}

// Select implements ingest.Subject.
func (s *subject) Select(fields []column.Field, b *column.Batch) (rows []int32) {
	for i, f := range fields {
		for _, name := range s.columns {
			if path, leaf, found := locate(f, name); found {
				rows = s.items(name, leaf).appendRows(rows, b.Cols[i], b.Sel, path)
			}
		}
	}
	slices.Sort(rows)
	return slices.Compact(rows)
}

func (set itemSet) appendRows(rows []int32, v *column.Vector, sel []int32, path []string) []int32 {
	var item []byte
	for _, row := range sel {
		switch {
		case v.Nulls[row]:
		case v.Type.Kind == column.Bigint:
			if set.numbers[v.Ints[row]] {
				rows = append(rows, row)
			}
		case v.Type.Nested():
			if set.within(v.Type, v.Texts[row], path) {
				rows = append(rows, row)
			}
		default:
			if item = v.Get(int(row)).AppendItem(item[:0], v.Type); set.items[string(item)] {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

// within reports whether a list or a struct has one of the set at the end of a path, in any element of the lists on the way.
func (set itemSet) within(t column.Type, nested string, path []string) bool {
	for f, item := range column.Items(t, nested) {
		rest := path
		if t.IsStruct() {
			if rest = path[1:]; !strings.EqualFold(f.Name, path[0]) {
				continue
			}
		}
		if f.Type.Nested() && set.within(f.Type, item.Value(f.Type).Text, rest) || !f.Type.Nested() && set.items[string(item)] {
			return true
		}
	}
	return false
}
