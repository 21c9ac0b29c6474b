#!/usr/bin/env bash
# Usage: RGAT_DATA=FOLDER [RGAT_IMAGE=rgat.sqsh] [RGAT_REQUEUE=1] sbatch --nodes N scripts/slurm.sbatch COMMAND [FLAGS...]
# Runs an rgat command on every node, which finds its place in Slurm's environment. With RGAT_IMAGE it
# runs under Pyxis, with the folder it was submitted from as /results; without, rgat must be on the PATH.
# With RGAT_REQUEUE=1, a job that stops for its time limit queues again; its command must go on where it was.
#SBATCH --job-name=rgat
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@120
#SBATCH --open-mode=append
set -euo pipefail

: "${RGAT_DATA:?must name the folder that holds the data sets}"
[ $# -gt 0 ] || {
  echo "Give a command after the script's name, such as: train --config configs/full-8xh100.yaml" >&2
  exit 2
}

# One process drives all of a node's GPUs, so it needs all of its cores.
step=(--ntasks-per-node=1 --cpus-per-task="$SLURM_CPUS_ON_NODE" --cpu-bind=none)
if [ -n "${RGAT_IMAGE:-}" ]; then
  step+=(--container-image="$RGAT_IMAGE" --container-mounts="$RGAT_DATA:/data,$PWD:/results")
  step+=(--container-workdir=/results env RGAT_DATA=/data)
  # The containers may not share a home folder, where node 0 would keep the job's secret.
  export RGAT_JOB_TOKEN=${RGAT_JOB_TOKEN:-$(head -c 24 /dev/urandom | base64)}
fi

# The signal before the time limit goes to the nodes alone. This script gets one only if the job is cancelled
# or taken back, and must then outlive the nodes' checkpoint.
ended_by_slurm=
trap 'ended_by_slurm=1' TERM
status=0
srun "${step[@]}" rgat "$@" || status=$?
if [ "$status" = 143 ] && [ "${RGAT_REQUEUE:-0}" = 1 ] && [ -z "$ended_by_slurm" ]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
