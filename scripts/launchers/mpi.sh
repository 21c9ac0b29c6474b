#!/usr/bin/env bash
# The checks of scripts/check-launchers under Open MPI and MPICH.
# shellcheck disable=SC2086,SC2154 # that script sets the variables, and its lists of flags are split on purpose

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
# Open MPI passes over the loopback unless it is named. Its waiting processes would otherwise spin on every core.
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_mpi_yield_when_idle=1

each_process_is_a_rank() {
  mpirun -np 2 rgat train $golden --out_dir run
  grep '"world_size": 2' run/result.json
  has_golden_losses run
}

scotch_cuts_and_each_node_trains_from_its_own_folder() {
  local cut=(rgat partition --method scotch --dataset_size mini --num_partitions 2 --master_addr localhost)
  mpirun -np 1 "${cut[@]}" --dst_path a : -np 1 "${cut[@]}" --dst_path b
  [ "$(echo ./*/mini-partitions/part*)" = "./a/mini-partitions/part0 ./b/mini-partitions/part1" ]
  mpirun -np 1 rgat train $golden --num_nodes 2 --path a --out_dir run : -np 1 rgat train $golden --num_nodes 2 --path b
  has_golden_losses run
}

a_full_disk_stops_all() {
  local cut=(rgat partition --method scotch --dataset_size mini)
  mkdir small
  mount -t tmpfs -o size=72k none small
  trap 'umount small' EXIT
  if mpirun -np 1 "${cut[@]}" --dst_path a : -np 1 "${cut[@]}" --dst_path small >mpi.out 2>&1; then false; fi
  grep 'no space left' mpi.out
  [ ! -e a/mini-partitions/manifest.json ]
  [ ! -e small/mini-partitions/manifest.json ]
}

each_process_of_mpich_is_a_rank() {
  mpiexec.mpich -n 2 rgat train $golden --out_dir run
  grep '"world_size": 2' run/result.json
  has_golden_losses run
}

# Hydra forks a proxy for each of these hosts, where it would otherwise log in.
mpich_on_two_hosts_needs_a_master() {
  local mpiexec=(mpiexec.mpich -launcher fork -hosts "127.0.0.1,127.0.0.2" -n 2)
  if "${mpiexec[@]}" rgat train $golden --out_dir alone 2>refused.out; then false; fi
  grep 'PMI_SIZE=2.*--master_addr' refused.out
  "${mpiexec[@]}" rgat train $golden --num_nodes 2 --master_addr 127.0.0.1 --out_dir run 2>run.out
  grep 'Node 1 of 2' run.out
  has_golden_losses run
}

needs mpiexec.mpich
check each_process_of_mpich_is_a_rank
check mpich_on_two_hosts_needs_a_master
needs mpirun
check each_process_is_a_rank
needs dgpart
check scotch_cuts_and_each_node_trains_from_its_own_folder
check a_full_disk_stops_all
