# IGBH-Full on 8 nodes of 8 H100, at a global batch of 65,536. Each node has the whole graph, and an eighth
# of the features in its GPUs' memory. Add --node_rank and --master_addr, unless Slurm or torchrun starts it.
# Check your machines with: rgat plan --config configs/full-64xh100.yaml --gpu_model h100 --host_memory 2TiB
# Prepare with: rgat compress-graph --dataset_size full --layout CSC --feature_dtype fp8
dataset_size: full
num_classes: 2983
layout: CSC
feature_dtype: fp8
precision: bf16
num_nodes: 8
gpus: 8
num_training_procs: 8
use_partitions: 0
train_batch_size: 1024
val_batch_size: 2048
learning_rate: 0.003
epochs: 2
