# IGBH-Full on 64 nodes of 8 H100, at a global batch of 262,144: the largest at which the reference is known to converge,
# in 2.5 epochs. Each node has the whole graph. Add --node_rank and --master_addr, unless Slurm or torchrun starts it.
# Check your machines with: rgat plan --config configs/full-512xh100.yaml --gpu_model h100 --host_memory 2TiB
# Prepare with: rgat compress-graph --dataset_size full --layout CSC --feature_dtype fp8
dataset_size: full
num_classes: 2983
layout: CSC
feature_dtype: fp8
precision: bf16
num_nodes: 64
gpus: 8
num_training_procs: 8
use_partitions: 0
train_batch_size: 512
val_batch_size: 512
learning_rate: 0.005
epochs: 3
