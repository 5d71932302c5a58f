package archive

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path"

	"github.com/tideline-data/tideline/ingest/internal/record"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/storage/store"
)

const version = 1

// manifest makes one flush count. It is named by the offset at which the flush
// starts, so a partition's manifests form a chain that can be followed unlisted.
type manifest struct {
	Version int           `json:"version"`
	To      record.Mark   `json:"to"`
	Files   []source.File `json:"files"`
	Inbox   *checkpoint   `json:"inbox,omitempty"`
}

// index stands for all manifests before its marks, and for all compactions so far.
type index struct {
	Version int           `json:"version"`
	Marks   []record.Mark `json:"marks"`
	Files   []source.File `json:"files"`

	Revision source.Revision `json:"revision,omitzero"`
	// Removed counts the events that have been taken out of the files.
	Removed int64 `json:"removed,omitempty"`
	Expired bool  `json:"expired,omitempty"`
	// Change is set until every table has the revision.
	Change *Change `json:"change,omitempty"`
}

func manifestsDir(src string) string { return src + "/_manifests" }

func chainDir(src string, partition int) string {
	return fmt.Sprintf("%s/%d", manifestsDir(src), partition)
}

func indexDir(src string) string { return src + "/_index" }

func dayDir(src string, day calendar.Day) string { return src + "/dt=" + day.String() }

// numbered names a manifest or an index so that names sort as numbers do.
func numbered(n int64) string { return fmt.Sprintf("%020d.json", n) }

func numberOf(name string) (n int64, ok bool) {
	_, err := fmt.Sscanf(name, "%d.json", &n)
	return n, err == nil && name == numbered(n)
}

// origin is what a data file's name says: which manifest or index was to name
// it. Once that one exists and does not, the file is known to be rubbish.
type origin struct {
	partition  int
	flush      int64 // the offset at which its flush starts
	generation int64 // the index that it was merged for; 0 for a flushed file
	layout     uint64
}

const namePattern = "p%d-o%d-g%d-%x-%x.parquet"

func (o origin) newName(src string, day calendar.Day) string {
	return dayDir(src, day) + "/" + fmt.Sprintf(namePattern, o.partition, o.flush, o.generation, o.layout, rand.Uint64())
}

func originOf(name string) (o origin, ok bool) {
	var unique uint64
	_, err := fmt.Sscanf(path.Base(name), namePattern, &o.partition, &o.flush, &o.generation, &o.layout, &unique)
	return o, err == nil
}

func readJSON[T manifest | index](ctx context.Context, lake store.Lake, name string) (*T, error) {
	data, err := lake.Read(ctx, name)
	if err != nil {
		return nil, err
	}
	var head struct{ Version int }
	if err := json.Unmarshal(data, &head); err == nil && head.Version != version {
		return nil, diag.New(diag.Corrupt, "lake file %s has format version %d; this release reads version %d", name, head.Version, version)
	}
	value := new(T)
	if err := json.Unmarshal(data, value); err != nil {
		return nil, diag.New(diag.Corrupt, "lake file %s is damaged: %w", name, err)
	}
	return value, nil
}

func createJSON[T manifest | index](ctx context.Context, lake store.Lake, name string, value *T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return lake.Create(ctx, name, data)
}
