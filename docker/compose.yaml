# Two CPU nodes on one machine, which train the demo together:
#
#   docker compose -f docker/compose.yaml up --build
#
# For other data, set RGAT_DATA to its folder and RGAT_COMMAND to the likes of "train --dataset_size small".
# Data of your own also needs a secret in RGAT_JOB_TOKEN.
name: rgat

x-node: &node
  build:
    context: ..
    dockerfile: docker/Dockerfile
    target: cpu
    args: [BASE_IMAGE, GO_IMAGE] # from the environment, where it has them
  environment: [RGAT_JOB_TOKEN]
  volumes:
    - ${RGAT_DATA:-../datasets}:/data
    - ../runs:/results/runs

services:
  node0:
    <<: *node
    command: ${RGAT_COMMAND:-demo} --num_nodes 2 --node_rank 0 --master_addr node0
  node1:
    <<: *node
    command: ${RGAT_COMMAND:-demo} --num_nodes 2 --node_rank 1 --master_addr node0
    depends_on: [node0]
