package diskhouse

import (
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/data/decimal"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// fold makes a state of each selected row of a detail table. See plan.Layout.Folds.
func fold(layout *plan.Layout, state int, b *column.Batch) (*column.Vector, error) {
	s, key := layout.States[state], layout.Folds[state]
	if s.Op != plan.Count && s.StoredType() == s.Input && !layout.Retracts {
		return b.Cols[key], nil
	}
	states := column.NewVector(s.StoredType(), b.N)
	for _, row := range b.Sel {
		copies, null := int64(1), key >= 0 && b.Cols[key].Nulls[row]
		if layout.Retracts {
			copies = b.Cols[len(layout.Keys)].Ints[row]
		}
		switch {
		case null:
			states.Nulls[row] = s.Op != plan.Count
		case s.Op == plan.Count:
			states.Ints[row] = copies
		default:
			x := b.Cols[key].Get(int(row))
			if s.Input == column.BigintType {
				x.Decimal = decimal.FromInt64(x.Int)
			}
			product, fits := x.Decimal.Mul(decimal.FromInt64(copies))
			if !fits {
				return nil, diag.New(diag.BadQuery, "a sum has over %d digits", decimal.MaxPrecision)
			}
			states.Decimals[row] = product
		}
	}
	return states, nil
}
