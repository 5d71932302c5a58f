// Package dashboard is a project's dashboards as plain data, in the form that the
// web pages are sent. One that passes Check names only tables and columns that
// exist, and asks only for roll-ups that they allow.
package dashboard

import "github.com/tideline-data/tideline/internal/base/diag"

// Folder holds a project's dashboards, one to a file.
const Folder = "dashboards"

// Dashboard is one page of panels.
type Dashboard struct {
	// Name is the file's name without its extension.
	Name        string `json:"name"`
	Title       string `json:"title"`
	Description string `json:"description"`
	// From and To are the range that the page opens with; empty for no bound.
	From string `json:"from"`
	To   string `json:"to"`
	// Filters names the columns for which the page offers a choice of value.
	Filters []string `json:"filters"`
	Panels  []*Panel `json:"panels"`
	Places  Places   `json:"-"`
}

// Type is how a panel shows its rows.
type Type string

// The types of panel.
const (
	Number  Type = "number"
	Line    Type = "line"
	Bars    Type = "bars"
	Ranking Type = "ranking"
	Table   Type = "table"
)

// Panel is one query and how to show it. docs/reference/dashboards.md describes the fields.
type Panel struct {
	Type        Type   `json:"type"`
	Title       string `json:"title"`
	Description string `json:"description,omitempty"`
	Width       int    `json:"width,omitempty"`

	Table    string   `json:"table"`
	Measures []string `json:"measures,omitempty"`
	By       []string `json:"by,omitempty"`
	Columns  []string `json:"columns,omitempty"`
	Where    string   `json:"where,omitempty"`
	Order    []string `json:"order,omitempty"`
	Limit    int      `json:"limit,omitempty"`
	Grain    string   `json:"grain,omitempty"`
	Compare  string   `json:"compare,omitempty"`
	Latest   bool     `json:"latest,omitempty"`
	From     string   `json:"from,omitempty"`
	To       string   `json:"to,omitempty"`

	// Style is for the measures in general, and Styles for those that are named.
	Style
	Styles map[string]*Style `json:"styles,omitempty"`
	Better string            `json:"better,omitempty"`

	Places Places `json:"-"`
}

// Style is how a measure's values are written.
type Style struct {
	Prefix   string `json:"prefix,omitempty"`
	Suffix   string `json:"suffix,omitempty"`
	Percent  *bool  `json:"percent,omitempty"`
	Decimals *int   `json:"decimals,omitempty"`
	// Pos is where a measure was named for it.
	Pos diag.Pos `json:"-"`
}

// Places says where each key's value was written. The empty key is the whole.
type Places map[string]diag.Pos

// Of returns the place of a key, or of the whole if the key is absent.
func (p Places) Of(key string) diag.Pos {
	if pos, given := p[key]; given {
		return pos
	}
	return p[""]
}
