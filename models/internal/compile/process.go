package compile

import (
	"slices"
	"strings"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/sql/usercode"
)

// noteCode records the version of a function or a processor, if a Go program has registered it.
func (u *unit) noteCode(name string) {
	if version, _, found := usercode.Find(name); found {
		if u.code == nil {
			u.code = map[string]string{}
		}
		u.code[name] = version
	}
}

// process gives the input's columns and then the processor's, which replace those of the same names.
func (w windowCall) process() *relation {
	w.noteCode(w.name)
	keys, args := scope{unit: w.unit, cols: w.input.cols, clause: w.name}.bindAll(w.args), each(w.processor.Takes, w.argument)
	if poisoned(keys...) || poisoned(args...) {
		return nil
	}
	if t, _ := w.input.timing(w.time); t.form != instant {
		w.fail(w.at, "the time of %s cannot be a bucket", w.name).Hint = "use the event time itself"
		return nil
	}
	r, at := w.input.retime(w.time).extend(slices.Concat(keys, args)...)
	cols := r.contested(anyDistance, false)
	for _, f := range w.processor.Gives {
		for _, i := range lookUp(cols, "", f.Name) {
			cols[i].hidden = true
		}
		cols = append(cols, col{Field: f})
	}
	return r.then(plan.Node{Process: &plan.Process{Name: w.name, Keys: at[:len(keys)], Args: at[len(keys):]}}, cols)
}

// argument finds the input column that a processor takes. It converts only as a function's argument would.
func (w windowCall) argument(f column.Field) plan.Expr {
	found := lookUp(w.input.cols, "", f.Name)
	if len(found) != 1 {
		w.fail(w.at, "%s needs one column named %s", w.name, f.Name).Hint = "it reads " + strings.Join(column.Names(w.processor.Takes), ", ") + "; name them in a WITH query"
		return poison
	}
	e := w.input.ref(found[0])
	widens := f.Type == column.DoubleType && e.Type.Numeric() || f.Type == column.TimestampType && (e.Type == column.DateType || e.Type == column.DatetimeType)
	if e.Type != f.Type && !widens {
		w.fail(w.at, "%s needs %s to be %s, and it is %s", w.name, f.Name, f.Type, e.Type).Hint = "cast it in a WITH query"
		return poison
	}
	return w.cast(w.at, e, f.Type, false)
}
