package source

import (
	"context"

	"github.com/tideline-data/tideline/internal/data/column"
)

// Revision is a source's events after some number of removals. The zero value is before any.
type Revision struct {
	Number int64 `json:"number"`
	// Floor is, for each partition, the position below which only the lake has the events of
	// this revision: the log still has those that were removed.
	Floor []Position `json:"floor,omitempty"`
	// Whole, if set, is a column by which the events were chosen: none is left below the floor with a value that a removed one had.
	Whole string `json:"whole,omitempty"`
}

// Pass is a part of the difference between two revisions. A revision with a Whole is taken up in parts, and so is any other at the same time.
type Pass int

// The passes. The last three come in order.
const (
	// All has the whole difference at once.
	All Pass = iota
	// TakeBack has the events that no longer count, and all later ones with their values of Whole.
	TakeBack
	// PutBack has those later ones again.
	PutBack
	// Add has the events that count from now on.
	Add
)

// Reviser tells a reader that has read a source under one revision what the next one changes.
type Reviser interface {
	// Difference passes to emit, on loan, the events below an offset that r.Revision takes back, and those
	// that it adds. Of an event with an id it gives only the copy that counts, and the one that is taken
	// back first. Each batch has one sign, and a repeated call gives the same batches.
	Difference(ctx context.Context, r Request, partition int, below int64, pass Pass, emit func(*column.Batch) error) error
}
