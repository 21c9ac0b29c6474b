package launch

import (
	"slices"
	"testing"

	"github.com/rgat/rgat/internal/base/version"
	"github.com/rgat/rgat/internal/dist/peers"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/internal/train/settings"
)

func TestNodesCompareTheirVersions(t *testing.T) {
	options := testkit.Must(RendezvousOptions(settings.Defaults().Cluster, nil))
	if !slices.Contains(options.Facts, peers.NewFact("rgat's version", version.String())) {
		t.Errorf("they compare %v", options.Facts)
	}
}
