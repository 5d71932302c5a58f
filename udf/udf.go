// Package udf adds functions and processors, written in Go, to Tideline's SQL.
//
// Register them before calling cli.Main, and run that build in every process. Both
// layers call them, from many goroutines and more than once for a row, so what they
// give must depend on their input alone. When one changes, give it a new version:
// the models that use it are then built again.
//
// A NULL argument of a function gives NULL without a call. An error or a panic fails
// the row, as a bad cast does.
package udf

import (
	"errors"
	"time"
	"unicode/utf8"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/usercode"
)

// Scalar lists the Go types of SQL's boolean, bigint, double, text and timestamp.
// A decimal argument converts to a double, or exactly with CAST(x AS text).
// Times arrive in UTC, and are kept to the microsecond.
type Scalar interface {
	bool | int64 | float64 | string | time.Time
}

// ErrNull is what a function returns to make its result NULL.
var ErrNull = errors.New("the result is NULL")

// Option is a setting of a function or a processor.
type Option func(*settings)

type settings struct{ version string }

// Version names one behaviour of a function or a processor. It is part of the hash of each model that uses it.
func Version(version string) Option { return func(s *settings) { s.version = version } }

func settle(options []Option) (s settings) {
	for _, set := range options {
		set(&s)
	}
	return s
}

// Register1 adds a function of one argument. It fails if the name is taken, or
// is not a lower-case SQL name.
func Register1[A, R Scalar](name string, fn func(A) (R, error), options ...Option) error {
	return register(name, options, func(args []column.Value) (R, error) { return fn(toGo[A](args[0])) }, typeOf[A]())
}

// Register2 is Register1 for two arguments.
func Register2[A, B, R Scalar](name string, fn func(A, B) (R, error), options ...Option) error {
	return register(name, options, func(args []column.Value) (R, error) {
		return fn(toGo[A](args[0]), toGo[B](args[1]))
	}, typeOf[A](), typeOf[B]())
}

// Register3 is Register1 for three arguments.
func Register3[A, B, C, R Scalar](name string, fn func(A, B, C) (R, error), options ...Option) error {
	return register(name, options, func(args []column.Value) (R, error) {
		return fn(toGo[A](args[0]), toGo[B](args[1]), toGo[C](args[2]))
	}, typeOf[A](), typeOf[B](), typeOf[C]())
}

// Register4 is Register1 for four arguments.
func Register4[A, B, C, D, R Scalar](name string, fn func(A, B, C, D) (R, error), options ...Option) error {
	return register(name, options, func(args []column.Value) (R, error) {
		return fn(toGo[A](args[0]), toGo[B](args[1]), toGo[C](args[2]), toGo[D](args[3]))
	}, typeOf[A](), typeOf[B](), typeOf[C](), typeOf[D]())
}

func register[R Scalar](name string, options []Option, fn func([]column.Value) (R, error), params ...column.Type) error {
	err := expr.Register(name, params, typeOf[R](), func(args []column.Value) (column.Value, error) {
		result, err := fn(args)
		switch {
		case errors.Is(err, ErrNull):
			return column.Value{Null: true}, nil
		case err != nil:
			return column.Value{}, err
		}
		return fromGo(result)
	})
	if err != nil {
		return err
	}
	return usercode.Register(name, settle(options).version, nil)
}

func typeOf[T Scalar]() column.Type {
	switch any((*T)(nil)).(type) {
	case *bool:
		return column.BoolType
	case *int64:
		return column.BigintType
	case *float64:
		return column.DoubleType
	case *string:
		return column.TextType
	}
	return column.TimestampType
}

func toGo[T Scalar](x column.Value) (out T) {
	switch p := any(&out).(type) {
	case *bool:
		*p = x.Int != 0
	case *int64:
		*p = x.Int
	case *float64:
		*p = x.Float
	case *string:
		*p = x.Text
	case *time.Time:
		*p = time.UnixMicro(x.Int).UTC()
	}
	return out
}

func fromGo[T Scalar](in T) (x column.Value, err error) {
	switch p := any(&in).(type) {
	case *bool:
		if *p {
			x.Int = 1
		}
	case *int64:
		x.Int = *p
	case *float64:
		x.Float = *p
	case *string:
		if x.Text = *p; !utf8.ValidString(x.Text) {
			err = errors.New("the result is not UTF-8")
		}
	case *time.Time:
		if x.Int = p.UnixMicro(); p.Year() < 1 || p.Year() > 9999 {
			err = errors.New("the result is not within the years 1 to 9999")
		}
	}
	return x, err
}
