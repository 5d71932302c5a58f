package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
)

// The manifest names the files that make up one commit: each table's runs, and a
// copy of its memtable's arena. Saving therefore flushes nothing, and is cheap.
// Files written after it are orphans, which is why uncommitted adds cannot survive.
const manifestVersion = 1

// savedMemtable is a file that holds an arena up to a mark.
type savedMemtable struct {
	id       uint64 // 0 if there is none
	mark     arenaMark
	length   int64
	checksum uint32
}

// save writes a manifest for the present state, which must all be committed. A restart
// reads the changelog from offset, and must find a commit numbered expect or higher.
func (s *Store) save(offset int64, expect uint64) error {
	if s.folder.damaged || !s.filesPurged() {
		return nil
	}
	b := appendNumbers(nil, manifestVersion, uint64(offset), expect)
	b = appendBytes(b, s.log.appendCommit(nil))
	listed := map[uint64]bool{}
	for _, st := range s.log.sorted() {
		t := st.table
		if err := t.saveMemtable(); err != nil {
			return fmt.Errorf("save state: %w", err)
		}
		listed[t.saved.id] = true
		b = appendBytes(b, st.cursor)
		b = appendNumbers(b, t.saved.id, uint64(t.saved.length), uint64(t.saved.checksum), uint64(len(t.runs)))
		for _, r := range t.runs {
			listed[r.id] = true
			b = appendNumbers(b, r.id, uint64(r.directory.start), uint64(r.directory.end))
		}
	}
	if err := s.folder.publish(binary.LittleEndian.AppendUint32(b, checksum(0, 0, b)), listed); err != nil {
		return fmt.Errorf("save state: %w", err)
	}
	s.log.offset, s.log.unsaved, s.log.savedPurges = offset, 0, s.log.purges
	return nil
}

func (t *Table) saveMemtable() (err error) {
	pieces, saved := t.mem.since(t.saved.mark, nil), t.saved
	if len(pieces) == 0 {
		return nil
	}
	var file *os.File
	if saved.id == 0 {
		saved.id, file, err = t.store.folder.create()
	} else {
		file, err = os.OpenFile(t.store.folder.name(saved.id), os.O_WRONLY, 0)
	}
	if err != nil {
		return err
	}
	for _, piece := range pieces {
		if _, err := file.WriteAt(piece, saved.length); err != nil {
			return errors.Join(err, file.Close())
		}
		saved.length += int64(len(piece))
		saved.checksum = crc32.Update(saved.checksum, castagnoli, piece)
	}
	saved.mark = t.mem.end()
	t.saved = saved
	return file.Close()
}

// load takes up the commit that the manifest names, if there is one and it is whole.
func (s *Store) load() error {
	data, err := os.ReadFile(filepath.Join(s.folder.path, manifestName))
	if errors.Is(err, fs.ErrNotExist) {
		return s.reset()
	}
	if err == nil {
		err = s.loadManifest(data)
	}
	if errors.Is(err, errDamaged) || errors.Is(err, fs.ErrNotExist) {
		slog.Warn("local state is unusable; restoring it from the changelog", "folder", s.folder.path, "error", err)
		return s.reset()
	}
	return err
}

// reset empties the store and its folder.
func (s *Store) reset() error {
	s.folder.listed, s.folder.damaged = nil, false
	return errors.Join(s.folder.removeManifest(), s.clear(), s.folder.removeOrphans(nil))
}

// manifestHead is what a manifest says before its tables.
type manifestHead struct {
	commit
	offset int64
	expect uint64
}

func decodeManifest(data []byte) (head manifestHead, rest decoder, ok bool) {
	rest.rest, _ = verified(0, 0, data)
	version := rest.number()
	head.offset, head.expect = rest.signed(), rest.number()
	head.commit, ok = decodeCommit(rest.bytes())
	return head, rest, ok && version == manifestVersion && head.offset >= 0
}

func (s *Store) loadManifest(data []byte) error {
	head, d, ok := decodeManifest(data)
	if !ok {
		return errDamaged
	}
	if err := s.adopt(head.commit); err != nil {
		return err
	}
	s.log.offset, s.log.savedPurges, s.log.restore = head.offset, head.purges, restore{local: true, expect: head.expect}
	s.folder.listed = map[uint64]bool{}
	streams := s.log.sorted()
	memtables := make([]savedMemtable, len(streams))
	for i, st := range streams {
		st.cursor, st.mode = bytes.Clone(d.bytes()), following
		memtables[i] = savedMemtable{id: d.number(), length: d.signed(), checksum: uint32(d.number())}
		s.folder.listed[memtables[i].id] = true
		for range d.count() {
			id := d.number()
			s.folder.listed[id] = true
			if err := st.table.openRun(id, extent{d.signed(), d.signed()}); err != nil {
				return err
			}
		}
	}
	if !d.done() {
		return errDamaged
	}
	if err := s.folder.removeOrphans(s.folder.listed); err != nil {
		return err
	}
	for i, st := range streams {
		if err := st.table.loadMemtable(memtables[i]); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) openRun(id uint64, directory extent) error {
	file, err := os.Open(t.store.folder.name(id))
	if err != nil {
		return err
	}
	r := &run{id: id, file: file, directory: directory}
	t.runs = append(t.runs, r)
	return r.readDirectory()
}

func (t *Table) loadMemtable(saved savedMemtable) error {
	if saved.id == 0 {
		return nil
	}
	data, err := os.ReadFile(t.store.folder.name(saved.id))
	if err != nil {
		return err
	}
	if uint64(saved.length) > uint64(len(data)) || crc32.Checksum(data[:saved.length], castagnoli) != saved.checksum {
		return errDamaged
	}
	cancels := t.stream.cancels // a sweep may have come since these adds
	err = eachRow(data[:saved.length], func(r *row, _ []byte) error { return t.Add(r.key, r.Entry) })
	t.stream.cancels = cancels
	if errors.Is(err, errMalformed) {
		return errDamaged
	}
	return err
}
