//go:build !stack

package e2e

import (
	"github.com/tideline-data/tideline/e2e/internal/harness"
	"github.com/tideline-data/tideline/internal/storage/residue"
)

// The embedded stores have freed the bytes when the command returns.
const freeingTime = 0

var storesWithCopies = []string{"lake", "log", "warehouse"}

func copiesOf(s *harness.Server, value string) []string { return residue.Find(s.T, s.Data, value) }

func otherProcesses(*harness.Server) []*harness.Server { return nil }
