package slow_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/base/slow"
)

func TestReadersShareAndWritersTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l slow.Lock
		var holders sync.WaitGroup
		began := time.Now()
		for _, writes := range []bool{false, false, true, true} {
			lock, unlock := l.RLock, l.RUnlock
			if writes {
				lock, unlock = l.Lock, l.Unlock
			}
			holders.Go(func() { lock(); time.Sleep(time.Hour); unlock() })
			synctest.Wait()
		}
		holders.Wait()
		require.Equal(t, 3*time.Hour, time.Since(began))
	})
}
