package udf_test

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/sql/usercode"
	"github.com/tideline-data/tideline/models"
	"github.com/tideline-data/tideline/udf"
)

type sale struct {
	Amount float64
	Note   *string `sql:"remark"`
}

func echoing[Event any]() udf.Processor[struct{}, Event, Event] {
	return udf.Processor[struct{}, Event, Event]{OnEvent: func(c *udf.Context[Event], _ *struct{}, e Event) error {
		c.Emit(e)
		return nil
	}}
}

var (
	echoRegistered   = udf.RegisterProcessor("echo", echoing[sale](), udf.Version("7"))
	halvedRegistered = udf.Register1("halved", func(x float64) (float64, error) { return x / 2, nil }, udf.Version("b"))
)

func TestAProcessorsFieldsAreColumns(t *testing.T) {
	require.NoError(t, echoRegistered)
	_, p, _ := usercode.Find("echo")
	state, err := p.Start("")
	require.NoError(t, err)
	for _, row := range [][]column.Value{{{Float: 1.5}, {Text: "a"}}, {{Float: 2}, {Null: true}}} {
		effects, err := state.OnEvent(0, row)
		require.NoError(t, err)
		assert.Equal(t, [][]column.Value{row}, effects.Rows)
	}
	_, err = state.OnEvent(0, []column.Value{{Null: true}, {Null: true}})
	require.ErrorContains(t, err, "amount is NULL")

	require.ErrorContains(t, udf.RegisterProcessor("echo", echoing[sale]()), "already registered")
	require.ErrorContains(t, udf.RegisterProcessor("session", echoing[sale]()), "built in")
	require.ErrorContains(t, udf.RegisterProcessor("small", echoing[struct{ N int8 }]()), "the field N")
}

func compile(sql string) (*plan.Project, error) {
	return models.LoadFS(fstest.MapFS{
		"tideline.yaml":    {Data: []byte(`{name: p, sources: {ods_in: {time: at, columns: {at: timestamp, amount: "decimal(8,2)", remark: text}}}}`)},
		"models/dwd_x.sql": {Data: []byte(sql)},
	})
}

func TestAPlanNamesItsVersions(t *testing.T) {
	require.NoError(t, halvedRegistered)
	p, err := compile("SELECT at, HALVED(amount) AS half FROM echo(ods_in, at, remark)")
	require.NoError(t, err)
	require.Equal(t, map[string]string{"echo": "7", "halved": "b"}, p.Code())
	require.NoError(t, usercode.Check(p))
	p.Tables[0].Code["halved"] = "a"
	require.ErrorContains(t, usercode.Check(p), `version "a" of halved`)
}

func TestAProcessorsInputIsChecked(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT * FROM echo(ods_in)":                                                       "write echo(TABLE_NAME, TIME_COLUMN",
		"WITH s AS (SELECT at, amount FROM ods_in) SELECT * FROM echo(s, at)":              "needs one column named remark",
		"WITH s AS (SELECT at, amount, 1 AS remark FROM ods_in) SELECT * FROM echo(s, at)": "needs remark to be text",
	} {
		_, err := compile(sql)
		require.Error(t, err, sql)
		assert.Contains(t, diag.Render(err), want)
	}
}
