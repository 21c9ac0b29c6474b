# IGBH-Full on one node of 8 A100 SXM with 80 GB each, as in a DGX A100 640GB, at a global batch of 4,096.
# Check your machines with: rgat plan --config configs/full-8xa100.yaml --gpu_model a100 --host_memory 2TiB
# Prepare with: rgat compress-graph --dataset_size full --layout CSC --use_fp16
dataset_size: full
num_classes: 2983
layout: CSC
feature_dtype: fp16
precision: bf16
gpus: 8
num_training_procs: 8
train_batch_size: 512
val_batch_size: 512
learning_rate: 0.001
epochs: 2
