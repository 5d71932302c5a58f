package archive

import (
	"context"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/source"
)

// Difference implements source.Reviser. For a source with an id, r must have the id, the key and the time.
func (a *Archive) Difference(ctx context.Context, r source.Request, partition int, below int64, pass source.Pass, emit func(*column.Batch) error) error {
	if below == 0 {
		return nil
	}
	ends := make([]int64, r.Source.Partitions)
	ends[partition] = below
	if err := a.Reach(ctx, map[string][]int64{r.Source.Name: ends}); err != nil {
		return err
	}
	c, err := a.refresh(ctx, r.Source.Name)
	if err != nil {
		return err
	}
	if c.change == nil || c.Revision.Number != r.Revision.Number {
		return diag.New(diag.Corrupt, "the lake no longer says what removal %d took out of %s", r.Revision.Number, r.Source.Name).WithHint("run tideline replay")
	}
	d, err := newDifference(ctx, a, r, c.change.Gone)
	if err != nil {
		return err
	}
	d.wanted, d.emit = pass, emit
	later := d.later(c, partition, below)
	var days []calendar.Day
	for _, f := range slices.Concat(c.change.Gone, c.change.Shown, later) {
		days = append(days, f.Day)
	}
	slices.Sort(days)
	former := c.under(source.Revision{})
	for _, day := range slices.Compact(days) {
		within := func(files []source.File) (parts []source.File) {
			for _, f := range files {
				if part, ok := f.Between(0, below); ok && f.Day == day && f.Partition == partition {
					parts = append(parts, part)
				}
			}
			return parts
		}
		err := d.run(ctx, dayFiles{within(c.change.Gone), within(c.change.Shown), within(later), within(former.Days[day]), within(c.Days[day])})
		if err != nil {
			return err
		}
	}
	return nil
}

// dayFiles are those of one day and partition, which has all copies of its events.
type dayFiles struct{ gone, shown, later, before, after []source.File }

type difference struct {
	*Archive
	request source.Request
	// asked counts the columns that emit takes, of the rows of the wanted pass.
	asked  int
	wanted source.Pass
	emit   func(*column.Batch) error

	id, identity []int
	// whole is the place of the revision's Whole, or -1, and values has those of the removed events.
	whole  int
	values map[string]bool
	// winners has the day's events of which a copy has come or gone.
	winners map[xxh3.Uint128]winner
	key     []byte
}

// winner follows the copy of an event that counts.
type winner struct {
	// values is a hash of the copy that counts from now on, if one is found.
	values uint64
	found  bool
	// compared is set once the copy that counted has been met, and same if that is just like the other.
	compared, same bool
}

func newDifference(ctx context.Context, a *Archive, r source.Request, gone []source.File) (*difference, error) {
	d := &difference{Archive: a, request: r, asked: len(r.Columns), whole: -1, values: map[string]bool{}}
	for _, name := range slices.Concat(r.Source.ID, r.Source.Key, []string{r.Source.Time}) {
		d.identity = append(d.identity, slices.Index(r.Columns, name))
	}
	d.id = d.identity[:len(r.Source.ID)]
	// The passes must agree even if the reader's columns change between them.
	name := r.Revision.Whole
	if name == "" || r.Source.Index(name)[0] < 0 {
		return d, nil
	}
	if d.whole = slices.Index(r.Columns, name); d.whole < 0 {
		d.whole, d.request.Columns = d.asked, append(slices.Clip(r.Columns), name)
	}
	for _, f := range gone {
		err := a.Scan(ctx, source.Request{Source: r.Source, Columns: []string{name}}, f, func(e source.Events) error {
			for _, row := range e.Batch.Sel {
				d.values[string(column.AppendKey(nil, e.Batch.Cols, row))] = true
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return d, nil
}

// later lists the parts of files that may have events with the removed ones' values.
func (d *difference) later(c *contents, partition int, below int64) (parts []source.File) {
	var floor int64
	if partition < len(c.Revision.Floor) {
		floor = c.Revision.Floor[partition].Offset
	}
	for _, f := range c.files() {
		if part, ok := f.Between(floor, below); ok && d.whole >= 0 && f.Partition == partition && f.Staged == "" {
			parts = append(parts, part)
		}
	}
	return parts
}

// sharesValue reports whether a row has a removed event's value of Whole.
func (d *difference) sharesValue(b *column.Batch, row int32) bool {
	if d.whole < 0 {
		return false
	}
	d.key = column.AppendKey(d.key[:0], b.Cols[d.whole:d.whole+1], row)
	return d.values[string(d.key)]
}

// A choice of rows is told which event each is a copy of, or nil for a row without an id.
type rowChoice func(event *xxh3.Uint128, b *column.Batch, row int32) bool

func (d *difference) run(ctx context.Context, files dayFiles) error {
	d.winners = map[xxh3.Uint128]winner{}
	note := func(event *xxh3.Uint128, _ *column.Batch, _ int32) bool {
		if event != nil {
			d.winners[*event] = winner{}
		}
		return event == nil
	}
	noteLater := func(event *xxh3.Uint128, b *column.Batch, row int32) bool {
		return d.sharesValue(b, row) && note(event, b, row)
	}
	steps := []struct {
		files  []source.File
		pass   source.Pass
		chosen rowChoice
		// copies is set for a step that concerns only the winners.
		copies bool
	}{
		{files.gone, source.TakeBack, note, false},
		{files.shown, source.Add, note, false},
		{files.later, min(d.wanted, source.PutBack), noteLater, false},
		{files.after, source.Add, d.find, true},
		{files.before, source.TakeBack, d.takesBack, true},
		{files.after, max(d.wanted, source.PutBack), d.adds, true},
	}
	if d.wanted == source.TakeBack {
		steps = steps[:len(steps)-1]
	}
	for _, step := range steps {
		if step.copies && len(d.winners) == 0 {
			break
		}
		if err := d.give(ctx, step.files, step.pass, step.chosen); err != nil {
			return err
		}
	}
	return nil
}

func (d *difference) winnerOf(event *xxh3.Uint128) (w winner, concerned bool) {
	if event != nil {
		w, concerned = d.winners[*event]
	}
	return w, concerned
}

func (d *difference) find(event *xxh3.Uint128, b *column.Batch, row int32) bool {
	if w, concerned := d.winnerOf(event); concerned && !w.found {
		d.winners[*event] = winner{values: d.hash(b.Cols, row).Lo, found: true}
	}
	return false
}

func (d *difference) takesBack(event *xxh3.Uint128, b *column.Batch, row int32) bool {
	w, concerned := d.winnerOf(event)
	if !concerned || w.compared {
		return false
	}
	w.compared, w.same = true, w.found && w.values == d.hash(b.Cols, row).Lo
	d.winners[*event] = w
	return !w.same || d.sharesValue(b, row)
}

func (d *difference) adds(event *xxh3.Uint128, b *column.Batch, row int32) bool {
	w, concerned := d.winnerOf(event)
	if !concerned {
		return false
	}
	if delete(d.winners, *event); d.wanted == source.PutBack {
		return w.same && d.sharesValue(b, row)
	}
	return !w.same
}

func (d *difference) hash(cols []*column.Vector, row int32) xxh3.Uint128 {
	d.key = column.AppendKey(d.key[:0], cols, row)
	return xxh3.Hash128(d.key)
}

// give passes on the chosen rows of files, if their pass is wanted.
func (d *difference) give(ctx context.Context, files []source.File, pass source.Pass, chosen rowChoice) error {
	var sel []int32
	var hash xxh3.Uint128
	for _, f := range files {
		err := d.Scan(ctx, d.request, f, func(e source.Events) error {
			b := e.Batch
			var identity []*column.Vector
			if sel = sel[:0]; len(d.id) > 0 {
				identity = b.Pick(d.identity).Cols
			}
			for _, row := range b.Sel {
				var event *xxh3.Uint128
				if len(d.id) > 0 && !column.AllNull(identity[:len(d.id)], row) {
					hash, event = d.hash(identity, row), &hash
				}
				if chosen(event, b, row) {
					sel = append(sel, row)
				}
			}
			if len(sel) == 0 || pass != d.wanted && d.wanted != source.All {
				return nil
			}
			b = &column.Batch{Cols: b.Cols[:d.asked], N: b.N, Sel: sel, Retract: b.Retract}
			if pass == source.TakeBack {
				b.Retract = slices.Repeat([]bool{true}, b.N)
			}
			return d.emit(b)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
