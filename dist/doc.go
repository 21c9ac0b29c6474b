// Package dist tries a cluster before a long run. Call [Check] once on every machine, with the same options
// but for [Launch.NodeRank]. Training on a cluster is in package train, and partitioning in package data.
//
// The work is done in internal/doctor, and the machines meet through internal/dist/rendezvous.
// Errors name a setting by its flag: --num_nodes for NumNodes.
package dist
