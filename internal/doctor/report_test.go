package doctor

import (
	"regexp"
	"strings"
	"testing"

	"github.com/rgat/rgat/internal/testkit"
)

func TestTheReportNamesTheSlowestNodeAndLinkAndWhatDiffers(t *testing.T) {
	var out strings.Builder
	testkit.Check(t, report(&out, []findings{
		{Host: "a", NCCL: "2.27", GFLOPS: 100, Links: []float64{0, 9e9, 8e9}},
		{Host: "b", NCCL: "2.27", GFLOPS: 90, Links: []float64{9e9, 0, 7e9}},
		{Host: "c", NCCL: "2.19", GFLOPS: 100, Links: []float64{8e9, 2e9, 0}},
	}))
	for _, line := range []string{
		`node 0 \(a\) - node 1 \(b\) +9.0 GB/s`, `node 0 \(a\) - node 2 \(c\) +8.0 GB/s`,
		`slowest node +node 1 \(b\), at 90% of the median\n`,
		`slowest link +node 1 \(b\) - node 2 \(c\), at 25% of the median; every step`,
		`NCCL's version is "2.27" on node 0, but "2.19" on node 2`,
	} {
		if !regexp.MustCompile(line).MatchString(out.String()) {
			t.Errorf("%s is not in\n%s", line, &out)
		}
	}
}
