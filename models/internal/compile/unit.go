package compile

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/models/internal/syntax"
)

// Short SQL can stand for a huge plan, as when each step of a WITH reads the one
// before it twice.
const (
	maxSteps      = 200_000 // expressions bound in one statement
	maxNodes      = 5_000   // nodes under one relation
	maxColumns    = 5_000   // columns of one relation
	maxExprWeight = 20_000  // parts of an expression made by substitution
)

// unit compiles one statement.
type unit struct {
	project   *plan.Project
	statement *syntax.Statement
	binder    expr.Binder
	compiler  *compiler // nil for an ad-hoc query, which has no streams
	given     *Call     // nil unless it is an ad-hoc query
	model     string
	streaming bool // see asStream

	ctes      []*cte
	hidden    []*aggregation
	asWritten map[joinSite]bool // the joins that no other order improves
	steps     int
	errs      []error
	zoned     []column.Type // what each AT TIME ZONE was given
	warnings  []error
	code      map[string]string // becomes Table.Code

	answerOrder []plan.Order // becomes Table.Order
	hidesGroups bool         // an aggregate model's columns do not tell its groups apart
}

func newUnit(p *plan.Project, statement *syntax.Statement) *unit {
	return &unit{project: p, statement: statement, asWritten: map[joinSite]bool{}, binder: expr.Binder{Zone: p.Zone}}
}

func (u *unit) fail(at int32, format string, args ...any) *diag.Error {
	err := diag.New(diag.BadQuery, format, args...).At(u.statement.Pos(at))
	if !slices.ContainsFunc(u.errs, func(earlier error) bool { return earlier.Error() == err.Error() }) {
		u.errs = append(u.errs, err)
	}
	return err
}

// refuse records an error, and returns the poison for the expression at fault.
func (u *unit) refuse(at int32, hint, format string, args ...any) plan.Expr {
	u.fail(at, format, args...).Hint = hint
	return poison
}

// failWithin reports why another model's SQL cannot be a part of this one.
func (u *unit) failWithin(at int32, model string, errs []error) {
	for _, err := range errs {
		u.fail(at, "%s cannot be joined to a stream: %w", model, err).Hint = diag.HintOf(err)
	}
}

func (u *unit) tooLarge(at int32) {
	u.fail(at, "the SQL expands into too large a plan").Hint = "split it into several models"
}

// poison stands for an expression whose error has been recorded, or that reads
// a table whose error has.
var poison = plan.Expr{Func: "?"}

func poisoned(exprs ...plan.Expr) bool {
	return slices.ContainsFunc(exprs, func(e plan.Expr) bool { return e.Func == poison.Func })
}

// typed places an error of the binder's.
func (u *unit) typed(at int32, e plan.Expr, err error) plan.Expr {
	if err == nil && spend(maxSteps, e) < 0 { // the binder repeats arguments, as for x IN (a, b)
		u.tooLarge(at)
		return poison
	} else if err == nil {
		return e
	}
	hint := diag.HintOf(err)
	if hint == "" {
		hint = "check the values and their types; CAST(x AS type) converts one"
	}
	return u.refuse(at, hint, "%w", err)
}

func (u *unit) call(at int32, name string, args ...plan.Expr) plan.Expr {
	if poisoned(args...) {
		return poison
	}
	u.inferArguments(name, args)
	u.noteCode(strings.ToLower(name))
	e, err := u.binder.Call(name, args...)
	return u.typed(at, e, err)
}

func (u *unit) cast(at int32, e plan.Expr, to column.Type, try bool) plan.Expr {
	if poisoned(e) {
		return poison
	}
	u.expect(e, to)
	e, err := u.binder.Cast(e, to, try)
	return u.typed(at, e, err)
}

// and returns nil for no conditions.
func and(conditions []plan.Expr) *plan.Expr {
	switch len(conditions) {
	case 0:
		return nil
	case 1:
		return &conditions[0]
	}
	return &plan.Expr{Type: column.BoolType, Func: "and", Args: conditions}
}

func (u *unit) notNull(at int32, e plan.Expr) plan.Expr {
	return u.call(at, "not", u.call(at, "is_null", e))
}

func bigint(n int64) plan.Expr     { return plan.Const(column.BigintType, column.Value{Int: n}) }
func text(s string) plan.Expr      { return plan.Const(column.TextType, column.Value{Text: s}) }
func null(t column.Type) plan.Expr { return plan.Const(t, column.Value{Null: true}) }

func boolean(b bool) plan.Expr {
	if b {
		return plan.Const(column.BoolType, column.Value{Int: 1})
	}
	return plan.Const(column.BoolType, column.Value{})
}

func isTrue(e plan.Expr) bool { return reflect.DeepEqual(e, boolean(true)) }

// whole returns the value of a bigint constant that is not NULL.
func whole(e plan.Expr) (int64, bool) {
	if e.Value == nil || e.Value.Null || e.Type != column.BigintType {
		return 0, false
	}
	return e.Value.Int, true
}

func indexOf[T any](list []T, item T) int {
	return slices.IndexFunc(list, func(other T) bool { return reflect.DeepEqual(other, item) })
}

// intern returns the position of item in list, appending it if need be.
func intern[T any](list *[]T, item T) int {
	if at := indexOf(*list, item); at >= 0 {
		return at
	}
	*list = append(*list, item)
	return len(*list) - 1
}

// inline replaces the column references in exprs by the inner expressions. It
// reports false if the result is too large to use.
func inline(exprs, inner []plan.Expr) ([]plan.Expr, bool) {
	out, budget := make([]plan.Expr, len(exprs)), maxExprWeight
	for i, e := range exprs {
		out[i] = e.Substitute(func(ref plan.Expr) plan.Expr { return inner[ref.Column] })
		if budget = spend(budget, out[i]); budget < 0 {
			return nil, false
		}
	}
	return out, true
}

func spend(budget int, e plan.Expr) int {
	budget--
	for i := 0; i < len(e.Args) && budget >= 0; i++ {
		budget = spend(budget, e.Args[i])
	}
	return budget
}

// shift adds by to each reference to a column at or after from.
func shift(e plan.Expr, from, by int) plan.Expr {
	return e.Substitute(func(ref plan.Expr) plan.Expr {
		if ref.Column >= from {
			ref.Column += by
		}
		return ref
	})
}

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

// words returns the texts of a list of String nodes.
func words(nodes []*pg.Node) []string {
	list := make([]string, len(nodes))
	for i, n := range nodes {
		list[i] = n.GetString_().GetSval()
	}
	return list
}

// builtin returns a function's, an operator's or a type's name, without the schema
// that the grammar gives to those with a syntax of their own.
func builtin(nodes []*pg.Node) string {
	parts := words(nodes)
	if len(parts) == 2 && parts[0] == "pg_catalog" {
		parts = parts[1:]
	}
	return strings.ToLower(strings.Join(parts, "."))
}
