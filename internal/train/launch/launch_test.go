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

func TestADataSetThatIsLeftToAStoredRunNeedsASecret(t *testing.T) {
	for _, c := range []struct {
		given              settings.Values
		takesRun, isPublic bool
	}{
		{nil, false, true},
		{nil, true, false},
		{settings.Values{"dataset_size": "full"}, true, true},
		{settings.Values{"synthetic": "1000"}, true, true},
		{settings.Values{"dataset_size": "mine"}, false, false},
	} {
		o := Options{Request: settings.Request{Given: c.given}, TakesRun: c.takesRun}
		if got := o.hasPublicData(testkit.Must(o.Request.Check())); got != c.isPublic {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
