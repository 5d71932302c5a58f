package udf

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/tideline-data/tideline/internal/data/column"
)

// scalar converts the struct fields of one Go type.
type scalar struct {
	sqlType column.Type
	toGo    func(column.Value) reflect.Value
	fromGo  func(reflect.Value) (column.Value, error)
}

var scalars = map[reflect.Type]scalar{
	reflect.TypeFor[bool](): scalarOf[bool](), reflect.TypeFor[int64](): scalarOf[int64](), reflect.TypeFor[float64](): scalarOf[float64](),
	reflect.TypeFor[string](): scalarOf[string](), reflect.TypeFor[time.Time](): scalarOf[time.Time](),
}

func scalarOf[T Scalar]() scalar {
	return scalar{
		sqlType: typeOf[T](),
		toGo:    func(x column.Value) reflect.Value { return reflect.ValueOf(toGo[T](x)) },
		fromGo:  func(v reflect.Value) (column.Value, error) { return fromGo(v.Interface().(T)) },
	}
}

func columnsOf(t reflect.Type) (columns []column.Field, err error) {
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%s is not a struct", t)
	}
	for f := range t.Fields() {
		name, goType := cmp.Or(f.Tag.Get("sql"), strings.ToLower(f.Name)), f.Type
		if goType.Kind() == reflect.Pointer {
			goType = goType.Elem()
		}
		s, ok := scalars[goType]
		if !ok || !f.IsExported() {
			return nil, fmt.Errorf("the field %s of %s must be exported, and a bool, int64, float64, string or time.Time, or a pointer to one", f.Name, t)
		}
		if column.Find(columns, name) >= 0 {
			return nil, fmt.Errorf("%s has the column %s twice", t, name)
		}
		columns = append(columns, column.Field{Name: name, Type: s.sqlType})
	}
	return columns, nil
}

// setField reports false for a NULL that the field cannot hold.
func setField(field reflect.Value, x column.Value) bool {
	if x.Null {
		return field.Kind() == reflect.Pointer
	}
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	field.Set(scalars[field.Type()].toGo(x))
	return true
}

func valuesOf(row reflect.Value) (values []column.Value, err error) {
	values = make([]column.Value, row.NumField())
	for i := range values {
		field := reflect.Indirect(row.Field(i))
		if !field.IsValid() {
			values[i].Null = true
		} else if values[i], err = scalars[field.Type()].fromGo(field); err != nil {
			return nil, fmt.Errorf("%s: %w", row.Type().Field(i).Name, err)
		}
	}
	return values, nil
}
