package catalog

import (
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

const erased = "erased"

// Erased rises with each step of an erasure. What was computed before it rose is not to be stored or served again.
func Erased(state *ledger.State) int64 { return state.Version(erased) }

// RaiseErased returns the ledger entry that makes Erased rise.
func RaiseErased() store.Record { return ledger.Put(erased+"/step", true) }

// Order is something that an erasure asks of every speed job.
type Order string

// The orders.
const (
	// RollCall has each task end an epoch, once it feeds just the tables that the deployment gives it.
	RollCall Order = "orders/roll-call"
	// PurgeState has each task free the bytes of the state that it has taken back.
	PurgeState Order = "orders/purge-state"
	// ScrubRows has each sink give up the rows that do not count, and its examples of failures.
	ScrubRows Order = "orders/scrub-rows"
)

// Entry returns the ledger entry that gives the order again.
func (o Order) Entry() store.Record { return ledger.Put(string(o)+"/given", true) }

// Number rises each time that the order is given. It is 0 before that.
func (o Order) Number(state *ledger.State) int64 { return state.Version(string(o)) }
