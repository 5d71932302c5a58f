// Package changelog opens the JSON messages of Debezium, Canal and Maxwell. It gives
// their rows as plain JSON objects, with the tools' encodings of values undone.
package changelog

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tideline-data/tideline/internal/format/jsonscan"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// Op is what a change does to its row.
type Op uint8

// The ops. A snapshot's row is an Insert.
const (
	Insert Op = 1 + iota
	Update
	Delete
)

// Change is what happened to one row. The rows are JSON objects, or empty.
type Change struct {
	Op Op
	// Before may have only the key, or in an update only the fields that changed.
	Before, After string
}

// Message has no Changes if it is a tombstone, a heartbeat, a transaction's
// boundary or a change of a table's definition.
type Message struct {
	Table   Table
	Changes []Change
	// CommittedAt is in microseconds, or 0 if the message does not say.
	CommittedAt int64
	// Position sorts as bytes in the order of the database's log. It may be empty.
	Position string
	// Postgres is set if the database is known to be PostgreSQL.
	Postgres bool
	// Key names the fields of the primary key, if the message does.
	Key []string
}

// Reader reads the messages of one feed. It is for one goroutine.
type Reader struct {
	Format plan.Format
	// Verbatim, if set, names the fields that stay numbers though they stand for a time or a label.
	Verbatim func(field string) bool
	// Snapshots, if set, is shared by all readers of the feed.
	Snapshots *Snapshots

	changes []Change
	connect connectSchema
	labels  labelSchema
}

var errTruncate = errors.New("a TRUNCATE does not say which rows it removes; use DELETE, whose rows are logged")

// Read opens a message, whose Changes last until the next call. After an error
// the message still has its Table, if that could be read.
func (r *Reader) Read(text string) (Message, error) {
	if text = strings.TrimSpace(text); text == "" || text == "null" {
		return Message{}, nil
	}
	if err := jsonscan.Check(text); err != nil {
		return Message{}, err
	}
	var read func(string) (Message, error)
	switch r.Format {
	case plan.FormatCanal:
		read = r.canal
	case plan.FormatMaxwell:
		read = r.maxwell
	default:
		read = r.debezium
	}
	r.changes = r.changes[:0]
	m, err := read(text)
	if err == nil {
		m.Changes = r.changes
	}
	return m, err
}

// Detect returns the format of which a valid JSON object is a row's change, or FormatAuto.
func Detect(object string) plan.Format {
	has := func(name string) bool { return jsonscan.Member(object, name) != "" }
	switch payload := jsonscan.Member(object, "payload"); {
	case strings.HasPrefix(payload, "{") && has("schema") && Detect(payload) == plan.FormatDebezium:
		return plan.FormatDebezium
	case has("op") && (has("after") || has("before")):
		return plan.FormatDebezium
	case has("type") && has("data") && has("isDdl"):
		return plan.FormatCanal
	case has("type") && has("database") && has("table") && strings.HasPrefix(jsonscan.Member(object, "data"), "{"):
		return plan.FormatMaxwell
	}
	return plan.FormatAuto
}

// foreign is the error for an object that is no message of the reader's format.
func (r *Reader) foreign(object, tool, advice string) error {
	if other := Detect(object); other != plan.FormatAuto && other != r.Format {
		advice = fmt.Sprintf("it looks like %s; set format: %[1]s", other)
	}
	return fmt.Errorf("not a %s change: %s", tool, advice)
}

func (r *Reader) verbatim(field string) bool { return r.Verbatim != nil && r.Verbatim(field) }

// text returns what a JSON value holds, which is nothing for null.
func text(value string) string {
	if value == "null" {
		return ""
	}
	return jsonscan.Text(value)
}

// instant reads a count of seconds, milliseconds or microseconds since 1970, which
// the tools' versions do not agree on. It gives 0 for anything else.
func instant(value string) int64 {
	switch n := int64(min(count(value), 1e17)); {
	case n == 1e17:
		return 0
	case n < 1e11:
		return n * 1e6
	case n < 1e14:
		return n * 1e3
	default:
		return n
	}
}

// rewrite returns a row with the values of some fields decoded, or nothing for null.
func rewrite[E interface{ decode(string) (string, error) }](row string, encoded map[string]E) (string, error) {
	switch {
	case row == "" || row == "null":
		return "", nil
	case row[0] != '{':
		return "", fmt.Errorf("the row %.40s is not a JSON object", row)
	case len(encoded) == 0:
		return row, nil
	}
	out := append(make([]byte, 0, len(row)+64), '{')
	for name, value := range jsonscan.Members(row) {
		if e, ok := encoded[name]; ok && value != "null" && !Unchanged(jsonscan.Text(value)) {
			decoded, err := e.decode(value)
			if err != nil {
				return "", fmt.Errorf("field %s: %.60s %w", name, value, err)
			}
			value = decoded
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = append(append(jsonscan.AppendQuoted(out, name), ':'), value...)
	}
	return string(append(out, '}')), nil
}
