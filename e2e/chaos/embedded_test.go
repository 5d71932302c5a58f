//go:build chaos

package chaos

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tideline-data/tideline/e2e/internal/harness"
)

func embeddedFaults(r *run, s *harness.Server) []fault {
	faults := []fault{
		{"kill", func() { crash(s) }},
		{"kill while archiving", func() { r.crashDuring(s, "/v1/wait", "{}") }},
		{"kill during batch", func() { r.crashDuring(s, "/v1/batch", r.load.allDays()) }},
		{"kill during recovery", func() { s.Kill(); s.Launch(); r.pause(300 * time.Millisecond); crash(s) }},
		{"raise partitions", func() { r.raisePartitions(s) }},
		{"fail a write part way", func() { r.failWrite(s) }},
		{"tear a write to the log", func() { r.tear(s, "log") }},
		{"tear a write to the warehouse", func() { r.tear(s, "warehouse") }},
		{"leave half a file in the lake", func() { r.litter(s) }},
	}
	faults = append(faults, r.removalFaults(s, func() *harness.Server { return s })...)
	if *fullDisk {
		faults = append(faults, fault{"fill the disk", func() { r.fillDisk(s) }})
	}
	return faults
}

// freshJournal restarts the server and returns a store's write-ahead log. A new one
// ends with its last write, which a reused one does not.
func (r *run) freshJournal(s *harness.Server, store string) string {
	crash(s)
	r.awaitProgress()
	names, err := filepath.Glob(filepath.Join(s.Data, store, "*.log"))
	require.NoError(r.t, err)
	require.NotEmpty(r.t, names)
	return slices.Max(names)
}

// failWrite limits the size of the server's files, so that the kernel ends a write
// part way. The server must then stop, and not stay up unable to write.
func (r *run) failWrite(s *harness.Server) {
	info, err := os.Stat(r.freshJournal(s, "log"))
	require.NoError(r.t, err)
	limit := uint64(info.Size()) + 1 + r.random.Uint64N(2000)
	require.NoError(r.t, unix.Prlimit(s.Pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: limit, Max: limit}, nil))
	r.await("the server to stop after a failed write", s.Exited)
	crash(s)
}

// tear ends a store's write-ahead log with the start of a record, as a power cut may.
func (r *run) tear(s *harness.Server, store string) {
	name := r.freshJournal(s, store)
	s.Kill()
	data, err := os.ReadFile(name)
	require.NoError(r.t, err)
	const header = 7 // at least: a checksum, the length and a type
	first := header + int(binary.LittleEndian.Uint16(data[4:]))
	require.NoError(r.t, os.WriteFile(name, append(data, data[:1+r.random.IntN(first-1)]...), 0o600))
	s.Start()
}

// litter leaves what an archiver does that dies in the middle of a file.
func (r *run) litter(s *harness.Server) {
	r.awaitProgress()
	s.Run("wait")
	s.Kill()
	names, err := filepath.Glob(filepath.Join(s.Data, "lake", "ods_*", "dt=*", "*.parquet"))
	require.NoError(r.t, err)
	require.NotEmpty(r.t, names)
	name := slices.Max(names)
	data, err := os.ReadFile(name)
	require.NoError(r.t, err)
	name = fmt.Sprintf("%s-%x.parquet", name[:strings.LastIndex(name, "-")], r.random.Uint64())
	require.NoError(r.t, os.WriteFile(name, data[:len(data)/2], 0o600))
	s.Start()
}
