package column_test

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/data/decimal"
)

// sales has an id, a buyer, an amount and a city.
func sales(rows int) *column.Batch {
	random := rand.New(rand.NewPCG(1, 1))
	b := column.NewBatch([]column.Type{column.BigintType, column.BigintType, column.DecimalType(12, 2), column.TextType})
	for i := range int64(rows) {
		b.AppendValues(column.Value{Int: i}, column.Value{Int: random.Int64N(1e6)},
			column.Value{Decimal: decimal.FromInt64(random.Int64N(1e5))}, column.Value{Text: "city-" + strconv.Itoa(random.IntN(100))})
	}
	return b
}

// transport returns what an event goes through on its way to and from the log.
func transport(t testing.TB, b *column.Batch) map[string]func() {
	encoded, parts := column.Encode(nil, b), make([][]int32, 4)
	room := make([]byte, 0, 2*len(encoded))
	return map[string]func(){
		"scatter": func() { column.Scatter(b, []int{1}, parts) },
		"encode":  func() { column.Encode(room, b) },
		"decode": func() {
			_, _, err := column.Decode(encoded)
			require.NoError(t, err)
		},
	}
}

func TestTransportAllocatesNothingForEachRow(t *testing.T) {
	few, many := transport(t, sales(100)), transport(t, sales(column.BatchRows))
	for name := range few {
		assert.LessOrEqual(t, testing.AllocsPerRun(10, many[name]), testing.AllocsPerRun(10, few[name]), name)
	}
}

func BenchmarkTransport(b *testing.B) {
	for name, step := range transport(b, sales(column.BatchRows)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				step()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*column.BatchRows), "ns/row")
		})
	}
}
