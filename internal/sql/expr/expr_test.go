package expr_test

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

func bindConstants(zone *calendar.Zone, source string) (plan.Expr, error) {
	return notation{Binder: expr.Binder{Zone: zone}}.bind(source)
}

func valueOf(t *testing.T, zone *calendar.Zone, source string) string {
	t.Helper()
	e, err := bindConstants(zone, source)
	require.NoError(t, err, source)
	var stored plan.Expr
	require.NoError(t, json.Unmarshal(must(json.Marshal(e)), &stored))
	return printer(stored, zone)(&column.Batch{N: 1, Sel: column.All(1)})[0]
}

// The results here follow PostgreSQL's manual, RFC 3986 or docs/reference/functions.md.
func TestResultsThatDuckDBDoesNotDecide(t *testing.T) {
	const at, link = "cast('2024-03-09 15:04:05.678','timestamp')", "'HTTPS://me:pw@Shop.Example.com:8443/a/b%20c?q=caf%C3%A9+noir&x=&q=2&bad=%ff#top'"
	for source, want := range map[string]string{
		"/(1,0)": "NULL", "%(1.5,0)": "NULL", "/(cast('1 hour','interval'),0)": "NULL",
		"cast('2024-11-03 01:30','timestamp')":  "2024-11-03 01:30:00-04", // the earlier of the two
		"epoch_ms(1700000000123)":               "2023-11-14 17:13:20.123-05",
		"cast('nan','double')":                  "nan",
		"neg(0e0)":                              "-0.0",
		"*(9999999999.99,9999999999.99)":        "99999999999800000000.0001",
		"left('hello',cast(2,'decimal(38,0)'))": "he",
		"//(cast(7,'decimal(38,0)'),2)":         "3",
		"-(" + at + ",'1 hour')":                "2024-03-09 14:04:05.678-05",

		"to_char(" + at + `,'YYYY-MM-DD"T"HH24:MI:SS.MS OF')`:        "2024-03-09T15:04:05.678 -05",
		"to_char(" + at + ",'Day|FMMonth|DY mon|FMDD HH12 am')":      "Saturday |March|SAT mar|9 03 pm",
		"to_char(" + at + `,'IYYY"-W"IW-ID "Q"Q DDD YY年')`:           "2024-W10-6 Q1 069 24年",
		"to_timestamp('05 Dec 2000 4:30 PM','DD Mon YYYY HH:MI AM')": "2000-12-05 16:30:00-05",
		"to_date('20240229','YYYYMMDD')":                             "2024-02-29",
		"strptime('2024-366 Asia/Tokyo','%Y-%j %Z')":                 "2024-12-30 10:00:00-05",
		"try_strptime('2023-366','%Y-%j')":                           "NULL",

		"initcap('hi THOMAS o.k')": "Hi Thomas O.K", "overlay('Txxxxas','hom',2,4)": "Thomas", "overlay('abcd','XY',2)": "aXYd",
		"pg_catalog.btrim('xyxtrimyyx','xyz')": "trim", "position('Thomas','om')": "3",
		"~('thomas','h.m')": "true", "!~*('thomas','T.*MA')": "false", "~('abc',similar_to_escape('b|ab'))": "false",

		"url_scheme(" + link + ")": "https", "url_host(" + link + ")": "shop.example.com", "url_port(" + link + ")": "8443",
		"url_path(" + link + ")": "/a/b%20c", "url_fragment(" + link + ")": "top", "url_query('/p?a=1#b?c')": "a=1",
		"url_param(" + link + ",'q')": "café noir", "url_param(" + link + ",'x')": "", "url_param(" + link + ",'y')": "NULL",
		"url_param(" + link + ",'bad')": "%ff", "url_host('http://[::1]:80/')": "::1", "url_port('http://[::1]/')": "NULL",
		"url_host('/go?to=http://x.org/')": "NULL", "url_path('/a:b/100%')": "/a:b/100%", "url_host('-')": "NULL",

		`->>('{"p": 12345678901234567.890}','p')`:                             "12345678901234567.890",
		`json_extract_path_text('{"a":[{"b":"x"}]}','a',0,'b')`:               "x",
		"_unpack(_pack(2.5,'v'),cast(NULL,'decimal(2,1)'),cast(NULL,'text'))": "v",
		"_pack(1,NULL)": "NULL", "<(_pack(-1,'z'),_pack(1,'a'))": "true",
	} {
		assert.Equal(t, want, valueOf(t, newYork, source), source)
	}
}

func TestWindowsFollowTheLocalDay(t *testing.T) {
	const hour, day = "3600000000", "86400000000"
	for source, want := range map[string]string{ // March 10 has 23 hours
		"_window_start('2024-03-10 12:30',*(6," + hour + "))":               "2024-03-10 07:00:00-04",
		"_window_end('2024-03-10 19:00',*(6," + hour + "))":                 "2024-03-11 00:00:00-04",
		"_window_end('2024-03-10'," + day + ")":                             "2024-03-11 00:00:00-04",
		"_hop_end('2024-03-10 01:00'," + hour + ",*(2," + hour + "))":       "2024-03-10 04:00:00-04",
		"_hop_end('2024-03-10 13:00',*(6," + hour + "),*(18," + hour + "))": "2024-03-11 06:00:00-04",
		"_hop_end('2024-11-02'," + day + ",*(3," + day + "))":               "2024-11-05 00:00:00-05",
	} {
		assert.Equal(t, want, valueOf(t, newYork, source), source)
	}
}

func TestTypes(t *testing.T) {
	for source, want := range map[string]string{
		"7": "bigint", "-9223372036854775808": "bigint", "9223372036854775808": "decimal(19,0)", "0x1F": "bigint", "1_000": "bigint",
		"0.50": "decimal(3,2)", "1e3": "double", "0.123456789012345678901234567890123456789": "double",
		"+(d,e)": "decimal(14,3)", "*(d,e)": "decimal(17,5)", "*(d,i)": "decimal(31,2)", "*(d,100)": "decimal(15,2)",
		"*(w,e)": "decimal(38,5)", "coalesce(d,0)": "decimal(12,2)", "coalesce(d,i)": "decimal(21,2)", "coalesce(NULL,'a')": "text",
	} {
		e, _, err := overSamples(source)
		require.NoError(t, err, source)
		assert.Equal(t, want, e.Type.String(), source)
	}
	unified := must(expr.Binder{}.Unify(plan.Ref(0, column.DecimalType(38, 2)), plan.Ref(1, column.DecimalType(5, 4))))
	assert.Equal(t, column.DecimalType(38, 4), unified[0].Type, "join keys must not be rounded")
}

// A stored plan of version 1 may hold wall-clock times as instants.
func TestPlansFromBeforeDatetimesKeepTheirResults(t *testing.T) {
	const tokyo = `{"type": "text", "value": {"text": "Asia/Tokyo"}}`
	const read = `{"type": "timestamp", "func": "strptime", "args": [{"type": "text", "value": {"text": "2024-03-01 09"}}, {"type": "text", "value": {"text": "%F %H"}}]}`
	for stored, want := range map[string]string{
		read: "2024-03-01 09:00:00-05",
		`{"type": "timestamp", "func": "timezone", "args": [` + tokyo + `, ` + read + `]}`:   "2024-03-01 23:00:00-05",
		`{"type": "timestamp", "func": "_from_zone", "args": [` + tokyo + `, ` + read + `]}`: "2024-02-29 19:00:00-05",
	} {
		var e plan.Expr
		require.NoError(t, json.Unmarshal([]byte(stored), &e))
		assert.Equal(t, []string{want}, printer(e, newYork)(&column.Batch{N: 1, Sel: column.All(1)}))
	}
}

func TestShapesThatThePlannerReads(t *testing.T) {
	ts := plan.Ref(0, column.TimestampType)
	b := expr.Binder{}
	assert.Equal(t, plan.Expr{Type: column.BoolType, Func: ">", Args: []plan.Expr{ts, plan.Const(ts.Type, column.Value{Int: calendar.DayLength})}},
		must(b.Call("<", text("1970-01-02"), ts)))
	assert.Equal(t, []plan.Expr{text("minute"), ts}, must(b.Call("date_trunc", text("MINUTES"), ts)).Args)
	by := must(expr.Interval("1 year 2 weeks 1 hour 30 minutes"))
	assert.Equal(t, column.Value{Months: 12, Days: 14, Int: 90 * calendar.Minute}, *by.Value)
	assert.Equal(t, plan.Expr{Type: ts.Type, Func: "+", Args: []plan.Expr{ts, by}}, must(b.Call("+", by, ts)))
}

func TestRefusals(t *testing.T) {
	for source, want := range map[string]string{
		"now()":                 "speed, batch and a replay would disagree\nhint: use the event's own time",
		"random()":              "hint: derive the value from the row",
		"uper(s)":               "unknown function uper\nhint: did you mean upper?",
		"time_bucket(1,t)":      "hint: use date_trunc",
		"upper(i)":              "there is no upper(bigint)\nhint: upper takes (text)",
		"+(s,i)":                "there is no text + bigint",
		"+(t,u)":                "there is no timestamp + timestamp",
		"=(s,i)":                "cannot mix text and bigint",
		"=(i,'seven')":          `cannot cast "seven" to bigint: not a number`,
		"and(b,i)":              "AND needs a condition, not a bigint",
		"cast(i,'timestamp')":   "hint: use to_timestamp",
		"substring(s)":          "substring takes at least 2 argument(s), not 1",
		"date_trunc(s,t)":       "the unit of date_trunc must be a constant",
		"date_trunc('age',t)":   `date_trunc has no unit "age"`,
		"extract('yaer',t)":     "did you mean year?",
		"date_diff('eon',t,u)":  `date_diff has no unit "eon"`,
		"regexp_matches(s,'(')": "missing closing )",
		"like(s,'a!','!')":      "the pattern ends with its escape character",
		"round(d,n)":            "constant number of places",
		"strftime(t,'%Q')":      "%Q is no directive",
		"to_char(t,'YYYY WW')":  `no known pattern at "WW"`,
		"strptime(s,'%G-%V')":   "cannot be read from numbers of weeks",
		"->>(doc,'$.a.*')":      "the path must be like",
		"timezone('Mars',t)":    `unknown time zone "Mars"`,
		"repeat('ab',99999999)": "the result is too long",

		"timezone('UTC','2024-03-01')":                         "cannot tell whether this text is an instant",
		"cast('1 fortnight','interval')":                       "is not an interval\nhint: write it like",
		"cast('99999999999 years','interval')":                 "is out of range",
		"+(t,*(f,cast('1 month','interval')))":                 "its months or days vary by row",
		"+(cast('9999-12-31','date'),1)":                       "out of range",
		"*(cast(d,'decimal(38,20)'),cast(d,'decimal(38,20)'))": "needs 40 places",
	} {
		_, _, err := overSamples(source)
		assert.Equal(t, diag.BadQuery, diag.KindOf(err), source)
		assert.Contains(t, diag.Render(err), want, source)
	}
}

func TestAFailedRowIsListedOnceAndSparesTheRest(t *testing.T) {
	b := column.NewBatch([]column.Type{column.TextType})
	for _, s := range []string{"1", "x", "3", "9223372036854775807"} {
		b.AppendValues(column.Value{Text: s})
	}
	bind := func(source string) *expr.Program {
		n := notation{column: func(string) plan.Expr { return plan.Ref(0, column.TextType) }}
		return must(expr.Compile(must(n.bind(source)), calendar.UTC))
	}
	var failed expr.Failures
	out := bind("coalesce(+(cast(s,'bigint'),1),0)").Eval(b, &failed)
	assert.Equal(t, []bool{false, true, false, true}, out.Nulls, "coalesce does not hide a failure")
	assert.Equal(t, []int64{2, 4}, []int64{out.Ints[0], out.Ints[2]})
	assert.Equal(t, []int32{0, 2, 3}, bind("or(>(cast(s,'bigint'),0),=(s,'x'))").Select(b, &failed))
	assert.Equal(t, []int32{1, 3}, failed.Rows)
	assert.Equal(t, []string{`cannot cast "x" to bigint: not a number`, "9223372036854775807 + 1: out of range"}, failed.Reasons)
	assert.Equal(t, []int32{0, 2}, failed.Without(b.Sel))
	assert.Equal(t, diag.BadQuery, diag.KindOf(failed.Err()))

	failed.Reset()
	for _, guarded := range []string{
		"case(=(s,'x'),0,cast(s,'bigint'))", "coalesce(case(=(s,'x'),0,NULL),cast(s,'bigint'))", "try_cast(s,'bigint')",
		"and(<>(s,'x'),>(cast(s,'bigint'),1))", "or(=(s,'x'),>(cast(s,'bigint'),1))",
	} {
		bind(guarded).Eval(b, &failed)
		assert.NoError(t, failed.Err(), guarded)
	}
	assert.Equal(t, b.Sel, failed.Without(b.Sel))
}

func TestTextResultsOutliveTheNextBatch(t *testing.T) {
	e, b, err := overSamples("upper(s)")
	require.NoError(t, err)
	program := must(expr.Compile(e, newYork))
	kept := program.Eval(b.Where([]int32{1}), new(expr.Failures)).Texts[1]
	for range 100 {
		program.Eval(b.Where([]int32{2, 5}), new(expr.Failures))
	}
	assert.Equal(t, "HELLO", kept)
}

func TestNoAllocationPerRow(t *testing.T) {
	for _, source := range []string{
		"and(>(d,0),in(s,'hello','x'),ilike(s,'%l_o%'))", "case(b,round(*(d,e),2),coalesce(d,0))", "/(d,j)", "try_cast(word,'bigint')",
		"date_trunc('hour',t)", "+(t,cast('1 month','interval'))", "strftime(t,'%F %b')", "cast(d,'text')", "||(upper(s),p)", "md5(s)",
		"split_part(s,',',k)", "url_param(url,'a')", "try_strptime(log,'%d/%b/%Y:%T %z')", `->>(||('{"a":[0,{"b":',||(k,'}]}')),'$.a[1].b')`,
	} {
		e, few, err := overSamples(source)
		require.NoError(t, err)
		b := fullBatch(few)
		program, failed := must(expr.Compile(e, newYork)), new(expr.Failures)
		assert.Less(t, testing.AllocsPerRun(5, func() { program.Eval(b, failed) }), 10.0, source)
	}
}

// Every function, given every mix of types, either binds and runs or is refused.
func TestNoCallPanics(t *testing.T) {
	operands := strings.Fields("i f w s dt t b NULL 'day' 2 cast(NULL,'text') cast('1','interval')")
	lists := []string{""}
	for _, x := range operands {
		lists = append(lists, x, "s,"+x+",j", "s,p,"+x, x+",t,u")
		for _, y := range operands {
			lists = append(lists, x+","+y)
		}
	}
	for _, name := range append(expr.Functions(), strings.Fields("+ - * / % // neg || = < in and not case like ~ ~* -> ->> << is_null _pack")...) {
		for _, list := range lists {
			source := name + "(" + list + ")"
			require.NotPanics(t, func() {
				if e, b, err := overSamples(source); err != nil {
					require.Equal(t, diag.BadQuery, diag.KindOf(err), source)
				} else {
					require.Len(t, printer(e, newYork)(b), b.N)
				}
			}, source)
		}
	}
}

func TestEveryFunctionIsDocumented(t *testing.T) {
	words := regexp.MustCompile(`\w+`).FindAllString(string(must(os.ReadFile("../../../docs/reference/functions.md"))), -1)
	assert.Empty(t, slices.DeleteFunc(expr.Functions(), func(name string) bool { return slices.Contains(words, name) }))
}
