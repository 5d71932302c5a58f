package changelog

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/tideline-data/tideline/internal/format/jsonscan"
)

// position writes numbers so that the text sorts as they do. Stored rows hold such
// text, so what each database's position is made of must never change.
func position(numbers ...uint64) string {
	raw := make([]byte, 0, 24)
	for _, n := range numbers {
		raw = binary.BigEndian.AppendUint64(raw, n)
	}
	return string(hex.AppendEncode(make([]byte, 0, 48), raw))
}

// count reads a whole number, quoted or not. It gives 0 for anything else.
func count(value string) uint64 {
	if value == "" { // most are, and an error costs an allocation
		return 0
	}
	n, err := strconv.ParseUint(text(value), 10, 64)
	if err != nil {
		return 0
	}
	return n
}

// place holds the fields of Debezium's source that give a position, as they are written.
type place struct {
	lsn, sequence                string // PostgreSQL
	file, pos, row               string // MySQL and MariaDB
	commitLSN, changeLSN, serial string // SQL Server and Db2
	commitSCN, scn               string // Oracle
}

func (p *place) position() string {
	switch lsn := count(p.lsn); {
	case lsn > 0:
		return walPosition(lsn, text(p.sequence))
	case text(p.file) != "":
		return binlogPosition(text(p.file), count(p.pos), count(p.row))
	case text(p.commitLSN) != "":
		return strings.ToLower(text(p.commitLSN)+" "+text(p.changeLSN)+" ") + position(count(p.serial))
	case count(p.scn) > 0:
		return position(max(count(p.commitSCN), count(p.scn)), count(p.scn))
	}
	return ""
}

// walPosition orders by LSN, which a row's lock keeps in the order of commits. But a
// transaction that was open when a snapshot was taken has LSNs below the snapshot's.
// The commit before its own, with which sequence starts, puts it after the snapshot.
func walPosition(lsn uint64, sequence string) string {
	var previous uint64
	if sequence != "" && jsonscan.Check(sequence) == nil {
		for first := range jsonscan.Elements(sequence) {
			previous = count(first)
			break
		}
	}
	return position(max(previous, lsn), lsn)
}

// Snapshots places the first transaction after a snapshot of PostgreSQL, whose messages
// name no commit before their own. It is safe for concurrent use.
type Snapshots struct{ newest atomic.Pointer[snapshot] }

type snapshot struct {
	lsn uint64
	at  int64
}

// place notes a snapshot's row, and puts a change of that first transaction after it.
func (s *Snapshots) place(m *Message, p *place, read bool) {
	const slack = 60e6 // between the database's clock and the connector's, which dates a snapshot
	lsn, newest := count(p.lsn), s.newest.Load()
	switch {
	case lsn == 0 || !strings.HasPrefix(p.sequence, `"[null,`):
	case read && (newest == nil || lsn > newest.lsn):
		s.newest.Store(&snapshot{lsn, m.CommittedAt})
	case !read && newest != nil && lsn <= newest.lsn && m.CommittedAt > newest.at-slack:
		m.Position = position(newest.lsn+1, lsn)
	}
}

// binlogPosition takes a file such as mysql-bin.000003, whose number can outgrow its zeros.
func binlogPosition(file string, offset, row uint64) string {
	number, err := strconv.ParseUint(file[strings.LastIndexByte(file, '.')+1:], 10, 64)
	if err != nil {
		return ""
	}
	return position(number, offset, row)
}
