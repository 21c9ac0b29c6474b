package dist

import (
	"cmp"

	"github.com/rgat/rgat/internal/train/settings"
)

// Launch says where this process stands in its job. Under mpirun, srun and torchrun it may be left
// zero; otherwise the zero value is a job of one process.
type Launch struct {
	// NumNodes counts the machines, and NodeRank is this one's number, from 0.
	NumNodes int  `yaml:"num_nodes"`
	NodeRank *int `yaml:"node_rank"`
	// MasterAddr and MasterPort are where node 0 is met: by default localhost and 12111.
	MasterAddr string `yaml:"master_addr"`
	MasterPort int    `yaml:"training_pg_master_port"`
	// RPCTimeout is the seconds to wait for the others to join, and within which a lost one stops all; 0 means 180.
	RPCTimeout float64 `yaml:"rpc_timeout"`
	// JobToken is a secret that every node must show; by default that in RGAT_JOB_TOKEN.
	JobToken string `yaml:"job_token"`
}

// cluster has the settings of a run that is launched in this way.
func (l Launch) cluster() settings.Cluster {
	return settings.Cluster{
		NumNodes: l.NumNodes, NodeRank: l.NodeRank, MasterAddr: l.MasterAddr, TrainingPGMasterPort: l.MasterPort,
		RPCTimeout: cmp.Or(l.RPCTimeout, settings.Defaults().RPCTimeout), JobToken: l.JobToken,
	}
}
