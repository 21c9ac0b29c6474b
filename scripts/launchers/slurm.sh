#!/usr/bin/env bash
# The checks of scripts/check-launchers under Slurm, on two nodes whose names are no host names.
# shellcheck disable=SC2086,SC2154 # that script sets the variables, and its lists of flags are split on purpose

slurm=$work/slurm
export SLURM_CONF=$slurm/slurm.conf

start_munge() {
  mkdir -p "$slurm"/{state,gpus,tmp-n1,tmp-n2}
  (umask 077 && head -c 128 /dev/urandom >"$slurm/munge.key")
  daemon munged munged --foreground --force --socket "$slurm/munge.sock" --key-file "$slurm/munge.key" \
    --pid-file "$slurm/munge.pid" --seed-file "$slurm/munge.seed"
  await 20 test -S "$slurm/munge.sock"
}

nodes_are_idle() { [ "$(sinfo --noheader --format '%D %t')" = "2 idle" ]; }

start_slurm() {
  # Slurm only counts and names these, so that the batch script runs with its request for eight GPUs.
  for gpu in {0..7}; do mknod "$slurm/gpus/$gpu" c 1 3; done
  echo "Name=gpu File=$slurm/gpus/[0-7]" >"$slurm/gres.conf"
  cat >"$SLURM_CONF" <<END
ClusterName=rgat
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$slurm/munge.sock,cred_expire=5
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
GresTypes=gpu
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
TmpFS=$slurm/tmp-%n
MailProg=/bin/true
StateSaveLocation=$slurm/state
SlurmctldPidFile=$slurm/slurmctld.pid
SlurmdSpoolDir=$slurm/spool-%n
SlurmdPidFile=$slurm/slurmd-%n.pid
NodeName=n[1-2] NodeHostname=localhost NodeAddr=127.0.0.1 Port=16821-16822 CPUs=2 Gres=gpu:8
PartitionName=all Nodes=n[1-2] Default=YES State=UP
END
  daemon slurmctld slurmctld -D
  daemon slurmd-n1 slurmd -D -N n1
  daemon slurmd-n2 slurmd -D -N n2
  await 30 nodes_are_idle
}

submit() { sbatch --parsable --nodes 2 --output job.out "$root/scripts/slurm.sbatch" "$@"; }
job_is() { scontrol show job "$1" | grep "JobState=$2"; }
said() { [ "$(grep --count "$2" job.out)" -ge "$1" ]; }

sbatch_trains_on_two_nodes() {
  job=$(submit train $golden --out_dir run)
  await 60 job_is "$job" COMPLETED
  grep 'Node 1 of 2' job.out
  has_golden_losses run
}

srun_checks_the_cluster() {
  srun --nodes 2 rgat doctor --quick --threads 1 --precision fp32 >doctor.out
  grep 'node 0 .* - node 1 .*B/s' doctor.out
  grep 'slowest node' doctor.out
}

srun_partitions() {
  srun --nodes 2 rgat partition --dataset_size mini --dst_path random
  srun --nodes 2 rgat partition --dataset_size mini --dst_path scotch --method scotch
  export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_mpi_yield_when_idle=1
  srun --nodes 2 --mpi=pmix rgat partition --dataset_size mini --dst_path mpi --method scotch 2>mpi.out
  grep 'over MPI' mpi.out
  for method in random scotch mpi; do
    srun --nodes 2 rgat train $golden --path $method --out_dir run-$method
    has_golden_losses run-$method
  done
}

run_and_time_draws_a_seed_for_each_run_of_a_loop() {
  mkdir scripts # away from the checkout's bin/rgat
  cp "$root/scripts/run_and_time.sh" scripts
  srun --nodes 2 bash -ec "for run in 1 2; do scripts/run_and_time.sh $endless --max_steps 1 --out_dir run\$run; done" >loop.out
  grep --quiet 3 "$work/drop_caches"
  for run in run1 run2; do
    grep '"cache_clear", *"value": *true' $run/mlperf_gnn.log
    [ "$(grep --count "^RESULT,rgat,$(sed -n 's/^random_seed: //p' $run/config.yaml)," loop.out)" = 2 ]
  done
  SEED=7 scripts/run_and_time.sh $endless --max_steps 1 | grep '^RESULT,rgat,7,'
}

# Slurm puts a requeued job off, by a delay that it may set only after the job shows as pending.
hurry_until_resumed() {
  said "$2" 'Going on from step' && return
  if job_is "$1" PENDING; then scontrol update JobId="$1" StartTime=now; fi
  false
}

# goes_on_again JOB N waits until the job has resumed for the Nth time.
goes_on_again() {
  await 60 job_is "$1" PENDING
  scontrol update JobId="$1" TimeLimit=60
  sleep 3 # a node refuses a job that starts in the second in which it ended
  await 60 hurry_until_resumed "$1" "$2"
}

a_job_goes_on_after_a_requeue_and_after_its_time_limit() {
  job=$(RGAT_REQUEUE=1 submit train $endless --resume --out_dir run)
  trap 'scontrol show job "$job" | grep -E "JobState|Time"; scancel "$job"' EXIT
  await 60 said 1 'validation accuracy'
  scontrol requeue "$job"
  goes_on_again "$job" 1
  await 60 said 2 'Loaded in'
  scontrol update JobId="$job" TimeLimit=2 # the signal is due two minutes before that
  goes_on_again "$job" 2
  await 60 said 3 'Loaded in'
  scancel "$job"
  await 60 said 3 'wrote run/checkpoints'
  await 30 nodes_are_idle
  job_is "$job" CANCELLED
}

needs munged slurmctld slurmd sbatch
starts munged start_munge
starts slurmctld start_slurm
check sbatch_trains_on_two_nodes
check srun_checks_the_cluster
check run_and_time_draws_a_seed_for_each_run_of_a_loop
check a_job_goes_on_after_a_requeue_and_after_its_time_limit
needs dgpart
check srun_partitions
[ -n "$reason" ] || { scancel --me && await 40 nodes_are_idle; } || echo "Slurm's jobs have not all ended" >&2
