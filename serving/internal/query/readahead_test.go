package query

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/source"
)

func oneText(text string) *column.Batch {
	b := column.NewBatch([]column.Type{column.TextType})
	b.AppendValues(column.Value{Text: text})
	return b
}

func TestFilesThatAreReadAheadComeInOrderUpToTheFirstFailure(t *testing.T) {
	files := []source.File{{Name: "a", Rows: 3}, {Name: "b"}, {Name: "c", Rows: 1}, {Name: "d", Rows: 2}, {Name: "e", Rows: 1}}
	for failure, fail := range map[string]func() error{
		"damaged": func() error { return errors.New("damaged") },
		"panic":   func() error { panic("out of range") },
	} {
		for _, permits := range []int64{1, 2, 3, 9} {
			helpers := semaphore.NewWeighted(permits)
			ahead := startReadAhead(t.Context(), helpers, files, func(_ context.Context, f source.File, emit emitFunc) (err error) {
				for i := int64(0); i < f.Rows && err == nil; i++ {
					err = emit(oneText(fmt.Sprint(f.Name, i)))
				}
				if f.Name == "d" {
					return fail()
				}
				return err
			})
			var got []string
			note := func(b *column.Batch) error {
				got = append(got, b.Cols[0].Texts[0])
				return nil
			}
			require.NoError(t, ahead.next(t.Context(), 2, note))
			require.Equal(t, []string{"a0", "a1", "a2"}, got)
			require.ErrorContains(t, ahead.next(t.Context(), 3, note), failure)
			require.Equal(t, []string{"a0", "a1", "a2", "c0", "d0", "d1"}, got)
			ahead.close()
			require.True(t, helpers.TryAcquire(permits), "all helpers are free again")
		}
	}
}

func TestAQueryThatTakesNothingHoldsLittleAndOthersReadWithoutHelp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var read atomic.Int64
		wide := oneText(strings.Repeat("x", 1<<20))
		scan := func(_ context.Context, f source.File, emit emitFunc) (err error) {
			for i := int64(0); i < f.Rows && err == nil; i++ {
				read.Add(1)
				err = emit(wide)
			}
			return err
		}
		helpers := semaphore.NewWeighted(1)
		slow := startReadAhead(t.Context(), helpers, []source.File{{Rows: 1000}}, scan)
		defer slow.close()
		synctest.Wait()
		require.EqualValues(t, 16, read.Load())

		other, rows := startReadAhead(t.Context(), helpers, []source.File{{Rows: 30}}, scan), 0
		defer other.close()
		require.NoError(t, other.next(t.Context(), 1, func(b *column.Batch) error {
			rows += b.Len()
			return nil
		}))
		require.Equal(t, 30, rows)
	})
}
