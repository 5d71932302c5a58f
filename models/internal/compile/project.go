// Package compile turns SQL into plans.
//
// A SELECT is built clause by clause into a relation, which is either a stream or
// a whole input. A GROUP BY over a stream is where one becomes the other: it
// makes a hidden Aggregate table and goes on from a Read of it. If nothing but
// expressions follow, that table becomes the model itself. A whole input that meets a
// stream, in a join, a UNION or a subquery, is compiled again as a stream.
//
// Every clause of the parse tree is either compiled or refused with a place and
// a way out. An error is recorded and the work goes on where it can: a failed
// expression is the poison value, and a failed relation is nil.
package compile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/models/internal/config"
	"github.com/tideline-data/tideline/models/internal/syntax"
)

// File is a model's source text.
type File struct{ Name, Path, SQL string }

// layers lists the prefixes of model names, lowest layer first.
var layers = []string{"dwd_", "dws_", "ads_"}

func layerOf(model string) int {
	return slices.IndexFunc(layers, func(prefix string) bool { return strings.HasPrefix(model, prefix) })
}

type model struct {
	File
	started   bool
	statement *syntax.Statement
	rows      *relation // what reading it gives; nil until it has compiled
	streamed  *relation // the same as a stream, once that is needed of an aggregate or derived model
}

// compiler holds a project while its models compile, each on first use.
type compiler struct {
	config   *config.Config
	models   map[string]*model
	stack    []string        // the models being compiled, outermost first
	pinned   map[string]bool // the tables for which pins is true
	errs     []error
	warnings []error
}

// Models compiles the files into cfg.Project.Tables. A model that reads a faulty
// table is skipped without an error of its own.
func Models(cfg *config.Config, files []File) (warnings []error, err error) {
	c := &compiler{config: cfg, models: map[string]*model{}, pinned: map[string]bool{}}
	for _, f := range files {
		c.declare(f)
	}
	for _, name := range sortedKeys(c.models) {
		c.compile(c.models[name])
	}
	for _, name := range sortedKeys(cfg.Models) {
		if c.models[name] == nil && !cfg.Faulty[name] {
			c.fail(cfg.Models[name].Pos, "there is no model %s", name).Hint = diag.Suggest(name, sortedKeys(c.models))
		}
	}
	return c.warnings, errors.Join(c.errs...)
}

func (c *compiler) fail(pos diag.Pos, format string, args ...any) *diag.Error {
	err := diag.New(diag.BadProject, format, args...).At(pos)
	c.errs = append(c.errs, err)
	return err
}

var hiddenSuffix = regexp.MustCompile(`__\d+$`)

func (c *compiler) declare(f File) {
	pos, p := diag.Pos{File: f.Path, Line: 1, Column: 1}, c.config.Project
	switch {
	case !config.ValidName(f.Name):
		c.fail(pos, "%q cannot be a model's name", f.Name).Hint = config.NameRule
	case layerOf(f.Name) < 0:
		c.fail(pos, "the name %s does not say its layer", f.Name).Hint = "start the file's name with dwd_ (detail), dws_ (summary) or ads_ (application)"
	case hiddenSuffix.MatchString(f.Name):
		c.fail(pos, "%s ends like the name of a model's inner table", f.Name).Hint = "use one underscore before the number"
	case c.models[f.Name] != nil:
		c.fail(pos, "model %s is also in %s", f.Name, c.models[f.Name].Path).Hint = "rename one: folders are not part of a model's name"
	case p.Source(f.Name) != nil || p.Dimension(f.Name) != nil:
		c.fail(pos, "%s is also declared in %s", f.Name, config.File).Hint = "rename one of them"
	default:
		c.models[f.Name] = &model{File: f}
		return
	}
	c.config.Faulty[strings.ToLower(f.Name)] = true
}

func (c *compiler) compile(m *model) {
	if m.started {
		return
	}
	m.started = true
	statement, err := syntax.Parse(m.Path, m.SQL)
	if err != nil {
		c.errs = append(c.errs, err)
		return
	}
	c.stack = append(c.stack, m.Name)
	defer func() { c.stack = c.stack[:len(c.stack)-1] }()

	u := newUnit(c.config.Project, statement)
	u.compiler, u.model = c, m.Name
	tables, rows := u.tables()
	c.errs, c.warnings = append(c.errs, u.errs...), append(c.warnings, u.warnings...)
	if rows == nil {
		return
	}
	for _, t := range tables {
		c.configure(t, m, u.hidesGroups)
		c.pinned[t.Name], t.Code = c.pins(t), u.code
		if err := seal(c.config.Project, t); err != nil {
			c.errs = append(c.errs, err.At(statement.Pos(0)))
			return
		}
		c.config.Project.Tables = append(c.config.Project.Tables, t)
	}
	m.statement, m.rows = statement, rows
}

func (u *unit) options() config.Model { return u.compiler.config.Models[u.model] }

// configure applies the options that tideline.yaml gives a model.
func (c *compiler) configure(t *plan.Table, m *model, hidesGroups bool) {
	options := c.config.Models[m.Name]
	t.File, t.Retention = m.Path, options.Retention
	if t.Hidden() {
		return
	}
	t.SQL, t.Description, t.Publish = m.SQL, options.Description, options.Publish
	if options.Publish != "" {
		c.keyPublication(t, options, hidesGroups)
	}
	if options.Unstored && t.Kind == plan.Aggregate {
		c.fail(options.StorePos, "%s must be stored: other models read an aggregate from its stored states", t.Name).
			Hint = "remove `store: false`, and set `retention` to bound its size"
	} else if options.Unstored {
		t.Layout = nil
	}
}

// readModel compiles a model if need be, and returns its rows.
func (u *unit) readModel(m *model, at int32) *relation {
	if i := slices.Index(u.compiler.stack, m.Name); i >= 0 {
		u.fail(at, "models read each other in a circle: %s → %s", strings.Join(u.compiler.stack[i:], " → "), m.Name).
			Hint = "move what they share into a model that reads neither"
		return nil
	}
	if layerOf(m.Name) > layerOf(u.model) {
		u.fail(at, "%s cannot read %s, which is in a higher layer", u.model, m.Name).
			Hint = fmt.Sprintf("the layers are ODS, DWD, DWS and ADS: rename this model to start with %s", layers[layerOf(m.Name)])
		return nil
	}
	if u.compiler.compile(m); m.rows != nil && !m.rows.stream && u.streaming {
		return u.modelAsStream(m, at)
	}
	return m.rows
}
