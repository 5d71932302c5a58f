package loader

import (
	"fmt"

	"github.com/tideline-data/tideline/ingest/internal/wire"
	"github.com/tideline-data/tideline/internal/data/calendar"
)

// Report says what became of the rows.
type Report struct {
	Source string `json:"source"`
	// Load is the id of the load, or nil if it has added nothing.
	Load *string `json:"load"`
	wire.Report
	Known int64 `json:"already_loaded"`
	// Late counts those of the accepted rows that are marked late.
	Late int64 `json:"late"`
	// PassedOver counts those that change nothing, as an earlier row has their id and other values.
	PassedOver int64 `json:"passed_over"`
	// Days lists, in order, the days that a backfill touched.
	Days []calendar.Day `json:"days,omitempty"`
}

func (r Report) String() string {
	text := fmt.Sprintf("%s: %d accepted, %d already loaded, %d rejected, %d late", r.Source, r.Accepted, r.Known, r.Rejected, r.Late)
	if r.Skipped > 0 {
		text += fmt.Sprintf("; %d of other tables skipped", r.Skipped)
	}
	if r.PassedOver > 0 {
		text += fmt.Sprintf("; %d passed over as repeats with other values", r.PassedOver)
	}
	return text
}

// Ended returns the stretches of consecutive Days before today.
func (r Report) Ended(today calendar.Day) []calendar.Days {
	var stretches []calendar.Days
	for _, day := range r.Days {
		switch last := len(stretches) - 1; {
		case day >= today:
		case last >= 0 && stretches[last].To == day:
			stretches[last].To++
		default:
			stretches = append(stretches, calendar.Days{From: day, To: day + 1})
		}
	}
	return stretches
}
