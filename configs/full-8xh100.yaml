# IGBH-Full on one node of 8 H100 with 80 GB each, at a global batch of 16,384. Most authors cross PCIe, which fp8 halves.
# Check your machines with: rgat plan --config configs/full-8xh100.yaml --gpu_model h100 --host_memory 2TiB
# Prepare with: rgat compress-graph --dataset_size full --layout CSC --feature_dtype fp8
dataset_size: full
num_classes: 2983
layout: CSC
feature_dtype: fp8
precision: bf16
gpus: 8
num_training_procs: 8
train_batch_size: 2048
val_batch_size: 2048
learning_rate: 0.002
epochs: 2
