package wire

import (
	"crypto/rand"
	"strings"
	"time"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
)

// IDLength is that of the id of a load or a removal.
const IDLength = 10

// NewID returns an id that nothing else has.
func NewID() string { return strings.ToLower(rand.Text()[:IDLength]) }

// IsID reports whether NewID could have returned a text.
func IsID(text string) bool {
	return len(text) == IDLength && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz234567") == ""
}

// LoadStatus says whether a load's rows count.
type LoadStatus string

// The states of a load. Only the rows of one that is InPlace count.
const (
	InPlace  LoadStatus = "loaded"
	Staged   LoadStatus = "staged"
	Unloaded LoadStatus = "unloaded"
	Replaced LoadStatus = "replaced"
)

// Load is what one run of tideline load has added to a source.
type Load struct {
	ID     string `json:"id"`
	Source string `json:"source"`
	// Files names the first of the files that it has added from. MoreFiles is set if there are others.
	Files     []string `json:"files"`
	MoreFiles bool     `json:"more_files,omitempty"`
	// Rows and Rejected count what it has taken in, whatever was removed or accepted since.
	Rows     int64          `json:"rows"`
	Rejected int64          `json:"rejected"`
	Days     []calendar.Day `json:"days"`
	At       time.Time      `json:"at"`
	Status   LoadStatus     `json:"status"`
	Replaces string         `json:"replaces,omitempty"`
}

// Loads lists loads, oldest first.
type Loads struct {
	Loads []Load `json:"loads"`
}

// RemovalKind is the command behind a Removal.
type RemovalKind string

// The kinds of removal.
const (
	Unload  RemovalKind = "unload"
	Replace RemovalKind = "replace"
	Delete  RemovalKind = "delete"
	Erase   RemovalKind = "erase"
)

// Removal is the record of rows that were taken out of a source or, in a dry run, would be.
type Removal struct {
	ID     string      `json:"id,omitempty"`
	Kind   RemovalKind `json:"kind"`
	Source string      `json:"source"`
	// Load is the one that is taken out, and With the one that takes its place.
	Load string `json:"load,omitempty"`
	With string `json:"with,omitempty"`
	// Where, From and To are those of a delete.
	Where string `json:"where,omitempty"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`

	// Rows go, of the Total that the source had, and Added come.
	Rows     int64          `json:"rows"`
	Added    int64          `json:"added"`
	Total    int64          `json:"total"`
	EveryRow bool           `json:"every_row"`
	Days     []calendar.Day `json:"days"`
	At       time.Time      `json:"at"`
	DryRun   bool           `json:"dry_run"`
	// Status is Applying or Applied, and empty in a dry run or if nothing was to be removed.
	Status string `json:"status,omitempty"`

	// Revision is the one of the source that it made.
	Revision int64 `json:"revision,omitempty"`
	// Purge has the models that read the source replayed, even if no row matches.
	Purge bool `json:"purge,omitempty"`
}

// Guard refuses a delete of every row, unless that is allowed.
func (r Removal) Guard(allowed bool) error {
	if r.Kind != Delete || !r.EveryRow || allowed {
		return nil
	}
	return diag.New(diag.Conflict, "the condition matches all %d rows of %s, so nothing was removed", r.Rows, r.Source).
		WithHint(`check it; if every row is to go, add --all, or "all": true to the request`)
}

// The states of a removal.
const (
	Applying = "applying"
	Applied  = "done"
)

// Removals lists removals, oldest first.
type Removals struct {
	Removals []Removal `json:"removals"`
}

// UnloadRequest asks for a load to be taken out.
type UnloadRequest struct {
	DryRun bool `json:"dry_run,omitempty"`
}

// ReplaceRequest asks for a staged load to take the place of another.
type ReplaceRequest struct {
	With   string `json:"with"`
	DryRun bool   `json:"dry_run,omitempty"`
}

// DeleteRequest asks for the events that meet a SQL condition to be taken out.
type DeleteRequest struct {
	Where string `json:"where"`
	// From and To, which is exclusive, bound the events' times.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// All allows a condition that every row of the source meets.
	All    bool `json:"all,omitempty"`
	DryRun bool `json:"dry_run,omitempty"`
}
