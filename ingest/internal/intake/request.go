package intake

import (
	"context"
	"errors"
	"io"

	"github.com/tideline-data/tideline/ingest/internal/journal"
	"github.com/tideline-data/tideline/ingest/internal/wire"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/format/decode"
)

// Request is some events in any format that the source takes.
type Request struct {
	Source      string
	ContentType string
	// Key, if set, makes a repeat of the request within a day add nothing.
	Key  string
	Body io.Reader
	// Size is that of Body, or negative if it is unknown.
	Size int64
}

// Accept returns once the request's events and rejects are durable. A repeat gets
// the first request's report.
func (in *Intake) Accept(ctx context.Context, r Request) (report wire.Report, repeated bool, err error) {
	g, err := in.gate(r.Source)
	if err != nil {
		return report, false, err
	}
	defer func() { in.refused(g, err) }()
	memory := &allowance{pool: in.memory}
	defer memory.release()
	p, err := in.read(ctx, g, r, memory)
	if err != nil {
		return report, false, err
	}
	var first *wire.Report
	if r.Key != "" {
		first, err = g.commitOnce(ctx, r.Key, p)
	} else {
		err = g.journals[g.openJournal()].Update(ctx, func(tx *journal.Txn) error {
			p.commit(tx)
			return nil
		})
	}
	switch {
	case err != nil:
		return report, false, err
	case first != nil:
		in.metrics.repeated.WithLabelValues(g.Name).Add(float64(first.Accepted + first.Rejected))
		return *first, true, nil
	}
	in.metrics.count(p)
	return p.report, false, nil
}

func (in *Intake) refused(g *gate, err error) {
	if err != nil {
		in.metrics.refused.WithLabelValues(g.Name, string(diag.KindOf(err))).Inc()
	}
}

// read packs a whole request before any of it is written.
func (in *Intake) read(ctx context.Context, g *gate, r Request, memory *allowance) (*parcel, error) {
	working := int64(workingBytes)
	if r.Size >= 0 {
		working = min(working, 128<<10+32*r.Size)
	}
	if err := memory.take(working); err != nil {
		return nil, err
	}
	memory.spare = working / 4
	options := g.options
	options.ContentType, options.MaxBytes = r.ContentType, maxPlainBytes
	reader, err := decode.Open(r.Body, options)
	if err != nil {
		return nil, err
	}
	defer reader.Close() //nolint:errcheck // only read
	for p := in.newParcel(g, false, 0); ; {
		typed, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return p, nil
		}
		var c *chunk
		if err == nil {
			c, err = g.complete(ctx, typed, nil)
		}
		before := p.bytes
		if err == nil {
			err = p.add(c)
		}
		if err != nil {
			return nil, err
		}
		p.keep("HTTP", reader.Context(), rejectsOf(c))
		if err := memory.hold(p.bytes - before); err != nil {
			return nil, err
		}
	}
}
