package erasure

import (
	"slices"

	"github.com/tideline-data/tideline/ingest"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/flow"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// notingWhole has a matcher find the revision's Whole: a column in which all the matching rows have one of the subject's values.
// Of several it takes the one that lets the most tables keep their jobs. fields are as matcher gave them.
func (h holder) notingWhole(m ingest.Matcher, fields []column.Field, who *subject, p *plan.Project) ingest.Matcher {
	if h.ChangeLog() {
		return m
	}
	candidates := slices.DeleteFunc(plan.UpTo(len(fields)), func(i int) bool { return fields[i].Type.Nested() })
	choose := m.Select
	m.Select = func(b *column.Batch) ([]int32, error) {
		rows, err := choose(b)
		candidates = slices.DeleteFunc(candidates, func(i int) bool {
			return len(rows) > 0 && len(who.Select(fields[i:i+1], b.Where(rows).Pick([]int{i}))) < len(rows)
		})
		return rows, err
	}
	m.Whole = func() (best string) {
		for _, i := range candidates {
			if mended(p, h.Name, fields[i].Name) > mended(p, h.Name, best) {
				best = fields[i].Name
			}
		}
		return best
	}
	return m
}

func mended(p *plan.Project, source, whole string) (tables int) {
	for _, t := range p.Tables {
		if t.Kind != plan.Derived && flow.Mends(p, t, flow.Removal{Source: source, Whole: whole}) {
			tables++
		}
	}
	return tables
}
