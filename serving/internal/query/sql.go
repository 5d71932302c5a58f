package query

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/memory"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/tableread"
	"github.com/tideline-data/tideline/models"
	"github.com/tideline-data/tideline/serving/internal/answer"
)

// SQL answers one SELECT. Its rows are not cached.
func (e *Engine) SQL(ctx context.Context, sql string, q Request) (*answer.Answer, error) {
	if strings.TrimSpace(sql) == "" {
		return nil, diag.New(diag.BadQuery, "there is no SQL to run").WithHint(`send {"sql": "SELECT …"}`)
	}
	r, err := e.begin(q.Layer)
	if err != nil {
		return nil, err
	}
	call := models.Call{Now: r.now}
	root, err := models.CompileCall(r.project, sql, &call)
	if err != nil {
		return nil, err
	}
	// The ledger's offset stands for every model. Sources and dimensions are pinned
	// here, so that a query never joins one that began with older files.
	r.inputs = newInputs()
	r.inputs.note(sql, call.Clock, q, r.view.State.Offset)
	for _, node := range reads(root) {
		if r.project.Table(node.Read.Table) == nil {
			if err := r.readNode(ctx, node, tableread.Always, operator.Hints{}, nil); err != nil {
				return nil, err
			}
		}
	}
	a, shared, err := e.adHoc.Do(ctx, r.inputs.key(), func(ctx context.Context) (a *answer.Answer, err error) {
		e.metrics.computed.Inc()
		err = e.limited(ctx, func(ctx context.Context, budget *memory.Budget) error {
			r.budget = budget
			a, err = r.runSQL(ctx, root, q)
			return err
		})
		return a, err
	})
	if shared {
		e.metrics.shared.Inc()
	}
	return a, err
}

func (r reading) runSQL(ctx context.Context, root *plan.Node, q Request) (*answer.Answer, error) {
	r.inputs = r.inputs.pinned()
	all := tableread.Query{Table: &plan.Table{Kind: plan.Derived, Root: root, Columns: root.Fields, Time: -1}, Range: tableread.Always}
	var order []plan.Order
	for c := range root.Fields {
		if all.Columns = append(all.Columns, c); !ordered(root) {
			order = append(order, plan.Order{Column: c})
		}
	}
	if q.Limit < 0 && lastSort(root, func(s *plan.Sort) bool { return s.Limit >= 0 }) {
		q.Limit = math.MaxInt32
	}
	page := newPage(root.Fields, order, q, r.budget)
	if err := r.read(ctx, all, page.add); err != nil {
		return nil, err
	}
	rows, err := r.encodePage(page, distinctNames(root.Fields), q.Format)
	return &answer.Answer{Format: q.Format, Rows: rows, Context: r.describe(ctx)}, err
}

// distinctNames numbers the columns that repeat a name, which a JSON row cannot.
func distinctNames(fields []column.Field) []column.Field {
	named := slices.Clone(fields)
	for i, f := range fields {
		for n := 1; column.Find(named[:i], named[i].Name) >= 0; n++ {
			if name := fmt.Sprintf("%s_%d", f.Name, n); column.Find(fields, name) < 0 {
				named[i].Name = name
			}
		}
	}
	return named
}
