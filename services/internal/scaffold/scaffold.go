// Package scaffold writes new projects.
package scaffold

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/format/decode"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/models/examples"
)

// Files is a project's files, by their paths in it.
type Files map[string]string

// Example returns a bundled project.
func Example(name string) (Files, error) {
	example, err := examples.Open(name)
	if err != nil {
		return nil, err
	}
	files := Files{}
	return files, fs.WalkDir(example, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(example, path)
		files[path] = string(text)
		return err
	})
}

// Starter is the source of a project that begins with no sample.
func Starter() *decode.Proposal {
	s := &plan.Source{Schema: plan.Schema{Name: "ods_events"}, Time: "happened_at", ID: []string{"event_id"}}
	for _, f := range []column.Field{
		{Name: "event_id", Type: column.TextType}, {Name: "happened_at", Type: column.TimestampType},
		{Name: "category", Type: column.TextType}, {Name: "amount", Type: column.DecimalType(12, 2)},
	} {
		s.Columns = append(s.Columns, plan.Input{Field: f})
	}
	return &decode.Proposal{Source: s}
}

// Infer proposes a source for a sample file in an encoding, which is empty for UTF-8.
func Infer(path, encoding string) (*decode.Proposal, error) {
	sample, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	source, err := decode.InferEncoded(sample, filepath.Base(path), encoding)
	return source, errors.Join(err, sample.Close())
}

var (
	notInName  = regexp.MustCompile(`[^a-z0-9]+`)
	identifier = regexp.MustCompile(`(?i)(^|_)(id|no|code|key|number|status|zip|terminal)$`)
	grouping   = regexp.MustCompile(`(?i)(^|_)(category|type|kind|country|region|city|method|channel|state|level)$`)
)

// Around returns a project for the folder dir with one source, a daily summary of
// it, a dashboard and data checks.
func Around(dir string, s *decode.Proposal) Files {
	name := strings.Trim(notInName.ReplaceAllString(strings.ToLower(filepath.Base(dir)), "_"), "_0123456789")
	model := "dws_" + strings.TrimPrefix(s.Name, "ods_")
	model = model[:min(len(model), 40)] + "_day"
	first := func(want func(plan.Input) bool) string {
		if at := slices.IndexFunc(s.Columns, want); at >= 0 {
			return s.Columns[at].Name
		}
		return ""
	}
	group := first(func(c plan.Input) bool { return c.Type == column.TextType && grouping.MatchString(c.Name) })
	amount := first(func(c plan.Input) bool { return c.Type.Numeric() && !identifier.MatchString(c.Name) })

	columns, groups, measures := []string{fmt.Sprintf(`date_trunc('day', "%s") AS day`, s.Time)}, "1", []string{"events"}
	if group != "" {
		columns, groups = append(columns, `"`+group+`"`), "1, 2"
	}
	if columns = append(columns, "count(*) AS events"); amount != "" {
		measures = append(measures, "total_"+amount)
		columns = append(columns, fmt.Sprintf(`sum("%s") AS "total_%s"`, amount, amount))
	}
	files := Files{
		"tideline.yaml":            config(cmp.Or(name[:min(len(name), 32)], "project"), s),
		"models/" + model + ".sql": fmt.Sprintf("SELECT %s\nFROM %s\nGROUP BY %s\n", strings.Join(columns, ",\n       "), s.Name, groups),
		"dashboards/overview.yaml": dashboard(model, group, measures),
	}
	maps.Copy(files, dataChecks(s.Source, cmp.Or(group, amount, optionalColumn(s.Source))))
	return files
}

var plain = regexp.MustCompile(`^[a-zA-Z_][\w.-]*$`)

// quote writes text as a YAML scalar that stays text.
func quote(text string) string {
	if plain.MatchString(text) && !slices.Contains([]string{"null", "true", "false", "yes", "no", "on", "off", "y", "n"}, strings.ToLower(text)) {
		return text
	}
	return strconv.Quote(text)
}

func config(name string, s *decode.Proposal) string {
	var b strings.Builder
	fmt.Fprintf(&b, "name: %s\n# The zone of days, and of times written without one. Set it before the first load.\ntimezone: UTC\n\nsources:\n  %s:\n", quote(name), s.Name)
	for _, setting := range [][2]string{
		{"time", s.Time}, {"format", string(s.Format)}, {"table", s.Table}, {"encoding", s.Dialect.Encoding}, {"delimiter", s.Dialect.Delimiter},
		{"decimal_mark", s.Dialect.DecimalMark}, {"date_order", s.Dialect.DateOrder},
	} {
		if setting[1] != "" {
			fmt.Fprintf(&b, "    %s: %s\n", setting[0], quote(setting[1]))
		}
	}
	if s.ChangeLog() {
		fmt.Fprintf(&b, "    id: %s # the table's primary key, by which its rows are known\n", list(s.ID))
	} else if len(s.ID) > 0 {
		fmt.Fprintf(&b, "    id: %s # records that agree on this and on their time are one event\n", list(s.ID))
	}
	b.WriteString("    lateness: 1h # an event further out of order than this is marked late, and still counts\n    columns:\n")
	for _, c := range s.Columns {
		spec := c.Type.String()
		from := optional("from", c.From)
		if len(c.With) > 0 {
			from = ", from: " + list(append([]string{c.Source()}, c.With...))
		}
		if settings := from + optional("format", c.Format) + optional("timezone", c.Zone); settings != "" {
			spec = "{type: " + quote(spec) + settings + "}"
		} else if strings.Contains(spec, `"`) {
			spec = quote(spec)
		}
		for _, note := range s.Notes {
			if note.Column == c.Name {
				fmt.Fprintf(&b, "      # %s\n", note)
			}
		}
		fmt.Fprintf(&b, "      %s: %s\n", quote(c.Name), spec)
	}
	return b.String()
}

func list(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func optional(key, value string) string {
	if value == "" {
		return ""
	}
	return ", " + key + ": " + quote(value)
}

func dashboard(model, group string, measures []string) string {
	text := "title: Overview\npanels:\n"
	for _, measure := range measures {
		text += fmt.Sprintf("  - {type: number, table: %s, measure: %s, width: 4}\n  - {type: bars, table: %[1]s, measure: %[2]s, width: 8}\n", model, quote(measure))
	}
	if group != "" {
		text += fmt.Sprintf("  - {type: ranking, table: %s, measure: events, by: %s, width: 12}\n", model, quote(group))
	}
	return text
}

// Write puts the files in dir. It writes nothing if one of them is there already.
func (files Files) Write(dir string) error {
	for path := range files {
		if _, err := os.Lstat(filepath.Join(dir, path)); err == nil {
			return diag.New(diag.Conflict, "%s exists already", filepath.Join(dir, path)).WithHint("choose a folder without a project in it")
		}
	}
	for path, text := range files {
		path = filepath.Join(dir, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}
