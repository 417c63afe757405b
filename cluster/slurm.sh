#!/usr/bin/env bash
# With pmt-ray's environment active, on a file system that the nodes share:
#
#   sbatch cluster/slurm.sh study.yaml --out runs/study
#
#SBATCH --job-name=pmt-ray
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=32
#SBATCH --exclusive
#SBATCH --time=04:00:00
#SBATCH --requeue
set -euo pipefail

# Other users can reach these nodes' ports, so the job has a token of its own.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0

# This script runs on the first node, and so does the head. Two of its cores are left for the driver and the aggregator.
address=$SLURMD_NODENAME:6379
ray start --head --port=6379 --include-dashboard=false --num-cpus=$((SLURM_CPUS_PER_TASK > 3 ? SLURM_CPUS_PER_TASK - 2 : 1))
if ((others = SLURM_JOB_NUM_NODES - 1)); then
  srun --nodes="$others" --ntasks="$others" --exclude="$SLURMD_NODENAME" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    ray start --address="$address" --num-cpus="$SLURM_CPUS_PER_TASK" --block &
fi

# The run takes on nodes as they join. Slurm ends Ray's processes with the job.
pmt run "$@" --address "$address"
