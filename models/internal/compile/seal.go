package compile

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// identity is all that decides a table's rows. Its JSON is a stored format, since the hash
// names warehouse tables: keep the tags and the order of fields, here and in the plan, and
// omit a new field while it is zero. TestHashesOutlastChangesToTheCode holds that. An encoding
// of its own would free the structs, but would have every published day computed again once.
type identity struct {
	Zone   string      `json:"zone"`
	Table  *plan.Table `json:"table"`
	Inputs []input     `json:"inputs"`
	// Versions are those of the table's Code that are not empty.
	Versions map[string]string `json:"versions,omitempty"`
}

// input is what a table depends on in something that it reads.
type input struct {
	Hash   string       `json:"hash,omitempty"`
	Schema *plan.Schema `json:"schema,omitempty"`
	Time   string       `json:"time,omitempty"`
	ID     []string     `json:"id,omitempty"`
	Key    []string     `json:"key,omitempty"`
	Lag    int          `json:"lag,omitempty"`
}

// seal fills in what follows from t's ancestors, which p already has, and its hash.
func seal(p *plan.Project, t *plan.Table) *diag.Error {
	columns := columnsRead(t.Root)
	t.Reads, t.Sources = sortedKeys(columns), []string{}
	id := identity{Zone: p.Zone.String(), Versions: maps.Clone(t.Code)}
	maps.DeleteFunc(id.Versions, func(_, version string) bool { return version == "" })
	for _, name := range t.Reads {
		if s := p.Source(name); s != nil {
			t.Sources = append(t.Sources, name)
			id.Inputs = append(id.Inputs, input{Schema: declarations(s.Schema, columns[name], s.ID, s.Key), Time: s.Time, ID: s.ID, Key: s.Key})
		} else if d := p.Dimension(name); d != nil {
			t.Dimensions = append(t.Dimensions, name)
			id.Inputs = append(id.Inputs, input{Schema: declarations(d.Schema, columns[name], d.Key), Key: d.Key, Lag: d.Lag})
		} else {
			inherit(t, p.Table(name))
			id.Inputs = append(id.Inputs, input{Hash: p.Table(name).Hash})
		}
	}
	t.Sources, t.Dimensions = distinct(t.Sources), distinct(t.Dimensions)
	id.Table = &plan.Table{
		Kind: t.Kind, Columns: t.Columns, Time: t.Time, Bucket: t.Bucket, Measures: t.Measures,
		Root: anonymous(t.Root), Day: t.Day, Grouping: t.Grouping, Finish: t.Finish, Hop: t.Hop, Layout: t.Layout,
	}
	encoded, err := json.Marshal(id)
	if err != nil { // JSON can hold every part of a plan but these
		return diag.New(diag.BadQuery, "a constant in this model is infinite or not a number").WithHint("use NULL or a finite number")
	}
	sum := sha256.Sum256(encoded)
	t.Hash = hex.EncodeToString(sum[:8])
	if t.Layout != nil {
		t.Layout.ID = t.Name + "_" + t.Hash
	}
	return nil
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

// columnsRead maps each table under root to the columns that are read from it.
func columnsRead(root *plan.Node) map[string][]string {
	columns := map[string][]string{}
	root.Walk(func(n *plan.Node) {
		if n.Read != nil && n.Read.Table != "" {
			columns[n.Read.Table] = append(columns[n.Read.Table], column.Names(n.Fields)...)
		} else if n.Lookup != nil {
			columns[n.Lookup.Dimension] = append(columns[n.Lookup.Dimension], n.Lookup.Columns...)
		}
	})
	return columns
}

func inherit(t, parent *plan.Table) {
	t.Sources, t.Dimensions = append(t.Sources, parent.Sources...), append(t.Dimensions, parent.Dimensions...)
	if t.Kind == plan.Derived {
		t.Reach = plan.Reach{
			Before: max(t.Reach.Before, parent.Reach.Before), After: max(t.Reach.After, parent.Reach.After),
			Sessions: t.Reach.Sessions || parent.Reach.Sessions,
		}
	}
}

// declarations returns the schema with only the named columns.
func declarations(s plan.Schema, names ...[]string) *plan.Schema {
	declared := slices.DeleteFunc(s.Index(distinct(slices.Concat(names...))...), func(i int) bool { return i < 0 }) // not a change log's own
	s.Columns = each(declared, func(i int) plan.Input { return s.Columns[i] })
	return &s
}

// anonymous copies a tree without the names that only its SQL gave it.
func anonymous(n *plan.Node) *plan.Node {
	bare := *n
	bare.Inputs = each(n.Inputs, anonymous)
	if n.Read == nil {
		bare.Fields = each(n.Fields, func(f column.Field) column.Field { return column.Field{Type: f.Type} })
	}
	return &bare
}
