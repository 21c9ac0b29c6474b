package series

import (
	"strings"

	"github.com/rgat/rgat/internal/base/machine"
	"github.com/rgat/rgat/internal/base/version"
	"github.com/rgat/rgat/internal/mlperf/submission"
	"github.com/rgat/rgat/internal/train/job"
)

// DescribeSystem detects what it can of the job's machines, and takes the rest from the file of --system, if there is one.
func DescribeSystem(j *job.Job, layout submission.Layout, file string) (submission.System, error) {
	inventory := machine.Inspect()
	setup := submission.Setup{Layout: layout, Version: version.String(), Nodes: j.Machines()}
	for _, identity := range j.GPUs() {
		gpu, _ := inventory.Find(identity.UUID)
		gpu.Name = identity.Name // which CUDA knows even without NVML
		setup.GPUs = append(setup.GPUs, gpu)
	}
	system := submission.NewSystem(inventory, setup)
	if file != "" {
		given, err := submission.ReadSystem(file)
		if err != nil {
			return nil, err
		}
		if err := system.Fill(given); err != nil {
			return nil, err
		}
	}
	if blank := system.Blank(); len(blank) > 0 {
		j.Log.Infof("The system description lacks %s. Give them with --system, now or once the runs have ended.", strings.Join(blank, ", "))
	}
	return system, nil
}
