package expr

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/tideline-data/tideline/internal/data/column"
)

// registered holds the overload of each function that Register added, by name.
var registered sync.Map

var functionName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

// CheckName refuses a name that SQL could not call, or that a built-in function has.
func CheckName(name string) error {
	switch {
	case !functionName.MatchString(name) || strings.HasPrefix(name, "try_"):
		return fmt.Errorf("function name %q must be a lower-case letter and then letters, digits and underscores, and not start with try_", name)
	case overloads[name] != nil || rules[name] != nil || aliases[name] != "" || volatile[name] != "":
		return fmt.Errorf("function %s is built in", name)
	}
	return nil
}

// Register adds a function for the life of the process. fn is called once per
// row that has no NULL argument, from any goroutine, and must not keep args. Its
// error or panic fails that row.
func Register(name string, params []column.Type, result column.Type, fn func(args []column.Value) (column.Value, error)) error {
	if err := CheckName(name); err != nil {
		return err
	}
	if _, taken := registered.LoadOrStore(name, built(result, rowByRow(fn, result), params...)); taken {
		return fmt.Errorf("function %s is already registered", name)
	}
	return nil
}

func rowByRow(fn func([]column.Value) (column.Value, error), result column.Type) func(site) (kernel, error) {
	return func(s site) (kernel, error) {
		if s.Type != result {
			return nil, refuse("the plan expects %s to give %s, but it now gives %s", s.Func, s.Type, result).
				WithHint("give the changed function a new version")
		}
		args := make([]column.Value, len(s.Args))
		return func(c *call) {
			for _, row := range c.rows {
				for i, v := range c.args {
					args[i] = v.Get(int(row))
				}
				if x, err := guard(fn, args); err != nil {
					c.fail(row, err)
				} else {
					c.out.Set(int(row), x)
				}
			}
		}, nil
	}
}

func guard(fn func([]column.Value) (column.Value, error), args []column.Value) (x column.Value, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return fn(args)
}

func overloadsOf(name string) []overload {
	if forms, ok := overloads[name]; ok {
		return forms
	}
	if o, ok := registered.Load(name); ok {
		return []overload{o.(overload)}
	}
	return nil
}

func registeredNames() (names []string) {
	for name := range registered.Range {
		names = append(names, name.(string))
	}
	return names
}
