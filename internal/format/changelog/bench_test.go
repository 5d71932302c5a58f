package changelog_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/format/changelog"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

const update = `{"before":{"id":7,"status":"new"},"after":{"id":7,"status":"paid"},` +
	`"source":{"connector":"postgresql","db":"shop","schema":"public","table":"orders","ts_ms":1772406000000,"lsn":24023128},"op":"u"}`

func TestAMessageAllocatesOnlyItsPosition(t *testing.T) {
	r := changelog.Reader{Format: plan.FormatDebezium}
	var m changelog.Message
	var err error
	assert.LessOrEqual(t, testing.AllocsPerRun(100, func() { m, err = r.Read(update) }), 1.0)
	require.NoError(t, err)
	assert.Equal(t, []changelog.Change{{Op: changelog.Update, Before: `{"id":7,"status":"new"}`, After: `{"id":7,"status":"paid"}`}}, m.Changes)
}

func BenchmarkDebezium(b *testing.B) {
	r := changelog.Reader{Format: plan.FormatDebezium}
	b.SetBytes(int64(len(update)))
	for b.Loop() {
		if _, err := r.Read(update); err != nil {
			b.Fatal(err)
		}
	}
}
