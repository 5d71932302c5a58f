package intake

import (
	"context"
	"crypto/sha256"
	"time"

	"github.com/tideline-data/tideline/ingest/internal/claims"
	"github.com/tideline-data/tideline/ingest/internal/journal"
	"github.com/tideline-data/tideline/ingest/internal/wire"
	"github.com/tideline-data/tideline/internal/base/diag"
)

const (
	keyTTL = 24 * time.Hour
	// spreadKey is set in the keyed journal once processes have taken that from each other. It gets no
	// receipt of a request from then on: claims say which of the open journals does.
	spreadKey    = "~spread"
	claimTimeout = 20 * time.Second
)

func receiptKey(key claims.Key) string { return "k" + string(key[:]) }

// commitOnce commits a parcel, unless a request with its key has been: then it returns that one's report.
func (g *gate) commitOnce(ctx context.Context, idempotencyKey string, p *parcel) (first *wire.Report, err error) {
	sum := sha256.Sum256([]byte(idempotencyKey))
	key, shared := claims.Key(sum[:16]), g.journals[keyedJournal]
	look := func(tx *journal.Txn) (err error) {
		first, err = journal.GetJSON[wire.Report](tx, receiptKey(key))
		return err
	}
	commit := func(tx *journal.Txn) error {
		if err := look(tx); first != nil || err != nil {
			return err
		}
		journal.PutJSON(tx, receiptKey(key), p.report, keyTTL)
		p.commit(tx)
		return nil
	}
	if !g.keysSpread.Load() {
		var spread bool
		err := shared.Update(ctx, func(tx *journal.Txn) error {
			if spread = tx.Get(spreadKey) != nil; spread {
				return nil
			}
			if shared.Contested() {
				tx.Put(spreadKey, []byte{1}, 0)
			}
			return commit(tx)
		})
		if err != nil || !spread {
			return first, err
		}
		g.keysSpread.Store(true)
	}
	if err := shared.Recall(ctx, look); first != nil || err != nil {
		return first, err
	}
	j, own, err := g.claim(ctx, key)
	if err == nil && !own { // most likely a repeat, for which nobody need be fenced
		err = j.View(ctx, look)
	}
	if err != nil {
		return nil, diag.New(diag.Unavailable, "cannot look up the Idempotency-Key in the log: %w", err).WithHint("nothing was added; send it again")
	}
	if first == nil {
		err = j.Update(ctx, commit)
	}
	return first, err
}

// claim returns the journal for a key, and whether it is this process's own.
func (g *gate) claim(ctx context.Context, key claims.Key) (j *journal.Journal, own bool, err error) {
	ctx, stop := context.WithTimeout(ctx, claimTimeout)
	defer stop()
	mine := g.openJournal()
	winner, err := g.claims.Claim(ctx, key, mine, g.now())
	return g.journals[winner], winner == mine, err
}
