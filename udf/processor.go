package udf

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/usercode"
)

// Processor is called with one key's events in order of time, whatever order they came in.
// Events of equal times are ordered by Event's fields.
//
// Event and Row are structs of Scalar fields, or pointers to those for a column that may
// be NULL. A field's column is its tag sql, or else its name in lower case. State starts
// as its zero value for each key. If encoding/json gives it back unchanged, and no two of
// its parts share memory, a new event costs the same however many came before it.
type Processor[State, Event, Row any] struct {
	OnEvent func(c *Context[Row], state *State, event Event) error
	// OnTimer is needed only if timers are set.
	OnTimer func(c *Context[Row], state *State, name string) error
}

// Context is valid during one call. If that fails, what it emitted and its timers do not count.
type Context[Row any] struct {
	now    int64
	rows   []Row
	timers []usercode.Timer
}

// Now is the time of the event or the timer, in UTC.
func (c *Context[Row]) Now() time.Time { return time.UnixMicro(c.now).UTC() }

// Emit gives a row. SQL sees it beside the columns of the event, or in OnTimer of the event that set the timer.
func (c *Context[Row]) Emit(row Row) { c.rows = append(c.rows, row) }

// SetTimer has OnTimer called after the key's events up to and at a time. It replaces the timer of that name.
// Nothing waits for a clock: timers after the last event fire at once, and a later event takes their rows back.
func (c *Context[Row]) SetTimer(name string, at time.Time) {
	c.timers = append(c.timers, usercode.Timer{Name: name, Due: at.UnixMicro()})
}

// CancelTimer removes the timer of that name, if there is one.
func (c *Context[Row]) CancelTimer(name string) {
	c.timers = append(c.timers, usercode.Timer{Name: name, Cancel: true})
}

// RegisterProcessor adds a processor, which a model uses as FROM name(TABLE, TIME, KEY, …).
func RegisterProcessor[State, Event, Row any](name string, p Processor[State, Event, Row], options ...Option) error {
	takes, errTakes := columnsOf(reflect.TypeFor[Event]())
	gives, errGives := columnsOf(reflect.TypeFor[Row]())
	err := errors.Join(expr.CheckName(name), errTakes, errGives)
	if slices.Contains([]string{"tumble", "hop", "cumulate", "session", "unnest"}, name) {
		err = errors.New("the name is built in")
	} else if p.OnEvent == nil {
		err = errors.New("it has no OnEvent")
	}
	if err != nil {
		return fmt.Errorf("processor %s: %w", name, err)
	}
	return usercode.Register(name, settle(options).version, &usercode.Processor{Takes: takes, Gives: gives, Start: func(saved string) (usercode.State, error) {
		k := &keyState[State, Event, Row]{processor: p, takes: takes}
		if saved == "" {
			return k, nil
		}
		return k, json.Unmarshal([]byte(saved), &k.state)
	}})
}

type keyState[State, Event, Row any] struct {
	processor Processor[State, Event, Row]
	takes     []column.Field
	state     State
}

func (k *keyState[State, Event, Row]) OnEvent(now int64, values []column.Value) (usercode.Effects, error) {
	var event Event
	for i, x := range values {
		if !setField(reflect.ValueOf(&event).Elem().Field(i), x) {
			return usercode.Effects{}, fmt.Errorf("%s is NULL, and its field is not a pointer", k.takes[i].Name)
		}
	}
	return call(now, func(c *Context[Row]) error { return k.processor.OnEvent(c, &k.state, event) })
}

func (k *keyState[State, Event, Row]) OnTimer(now int64, name string) (usercode.Effects, error) {
	if k.processor.OnTimer == nil {
		return usercode.Effects{}, fmt.Errorf("the timer %q is due, and there is no OnTimer", name)
	}
	return call(now, func(c *Context[Row]) error { return k.processor.OnTimer(c, &k.state, name) })
}

func (k *keyState[State, Event, Row]) Save() (string, bool) {
	var again State
	saved, err := json.Marshal(&k.state)
	return string(saved), err == nil && json.Unmarshal(saved, &again) == nil && reflect.DeepEqual(k.state, again)
}

func call[Row any](now int64, do func(*Context[Row]) error) (_ usercode.Effects, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	c := &Context[Row]{now: now}
	if err := do(c); err != nil {
		return usercode.Effects{}, err
	}
	effects := usercode.Effects{Timers: c.timers}
	for _, row := range c.rows {
		values, err := valuesOf(reflect.ValueOf(row))
		if err != nil {
			return usercode.Effects{}, err
		}
		effects.Rows = append(effects.Rows, values)
	}
	return effects, nil
}
