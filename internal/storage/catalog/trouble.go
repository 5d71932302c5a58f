package catalog

import (
	"context"
	"errors"
	"time"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/storage/ledger"
)

// failureLimit is how long a part of a job may fail before nothing waits for it any more.
const failureLimit = 45 * calendar.Second

// Troubles is the ledger folder with a Trouble for each part of a job that fails.
func Troubles(job string) string { return "speed/" + job + "/trouble" }

// Trouble is why a task or a sink is not running.
type Trouble struct {
	Since int64  `json:"since"`
	Error string `json:"error"`
}

// NoteTrouble records that a part of a job has begun to fail or, with nil, that it is well again.
func NoteTrouble(ctx context.Context, l *ledger.Ledger, job, part string, failure error, now time.Time) error {
	key := Troubles(job) + "/" + part
	known, err := ledger.Get[Trouble](l.State(), key)
	switch {
	case err != nil:
	case failure == nil && known != nil:
		err = l.Write(ctx, ledger.Delete(key))
	case failure != nil && known == nil:
		err = l.Write(ctx, ledger.Put(key, Trouble{Since: now.UnixMicro(), Error: failure.Error()}))
	}
	return err
}

// KeepsFailing returns why parts of a job have been failing for longer than failureLimit, or nil.
func (v View) KeepsFailing(job string, now int64) error {
	troubles, err := ledger.List[Trouble](v.State, Troubles(job))
	for part, trouble := range troubles {
		if now-trouble.Since > failureLimit {
			err = errors.Join(err, diag.New(diag.Unavailable, "the speed layer's %s keeps failing: %s", part, trouble.Error))
		}
	}
	return err
}
