#!/usr/bin/env bash
# The checks of scripts/check-launchers under Docker and Compose.
# shellcheck disable=SC2086,SC2154 # that script sets the variables, and its lists of flags are split on purpose

# shellcheck source=scripts/launchers/bases.sh
. scripts/launchers/bases.sh

export DOCKER_HOST=unix://$work/docker.sock DOCKER_CONFIG=$work/docker-client DOCKER_BUILDKIT=0
unset DOCKER_CONTEXT
export BASE_IMAGE=localhost/rgat-base GO_IMAGE=localhost/rgat-go CUDA_IMAGE=localhost/rgat-cuda
emulator=$root/build/emulator-${EMULATED_GPU_SANITIZE:-1}
cgroup=rgat-launchers-$$

start_docker() {
  write_runtime "$work/runc-with-caches"
  echo "{\"deprecated-key-path\": \"$work/docker.key\"}" >"$work/daemon.json"
  daemon dockerd dockerd --config-file "$work/daemon.json" \
    --iptables=false --ip6tables=false --bridge=none --ip-forward=false --ip-masq=false \
    --data-root "$work/docker" --exec-root "$work/docker-exec" --pidfile "$work/docker.pid" --host "$DOCKER_HOST" \
    --exec-opt native.cgroupdriver=cgroupfs --cgroup-parent "$cgroup" \
    --add-runtime "lending=$work/runc-with-caches" --default-runtime lending
  await 30 docker version >/dev/null
}

# has_bases keeps a build from trying to pull one.
has_bases() { docker image inspect "$BASE_IMAGE" "$GO_IMAGE" >/dev/null; }

build() {
  has_bases
  docker build --network host --build-arg BASE_IMAGE --build-arg GO_IMAGE --build-arg CUDA_IMAGE -f "$root/docker/Dockerfile" "$@" "$root"
}

the_cpu_image_builds() {
  make_base
  make_go_image
  build --target cpu -t rgat:cpu
  # The base holds more than the real one, so see that the image has asked for what it runs on.
  docker run --rm --entrypoint apt-get rgat:cpu --simulate autoremove >unwanted.out
  grep '^Remv libgloo-dev' unwanted.out
  if grep -E '^Remv (libgloo0|metis|ptscotch) ' unwanted.out; then false; fi
}

the_gpu_image_builds() {
  make_cuda_image
  build -t rgat
}

the_demo_runs_as_another_user() {
  docker run --rm --pull never -v "$PWD":/results --user 4321:4321 rgat:cpu demo | grep '^success'
  [ "$(stat --format %u runs/*/model.safetensors)" = 4321 ]
}

the_image_partitions_with_scotch() {
  docker run --rm --pull never -v "$RGAT_DATA":/data:ro -v "$PWD":/results --user 4321:4321 rgat:cpu \
    partition --dataset_size mini --num_classes 7 --dst_path parts --num_partitions 2 --method scotch 2>&1 | grep 'running dgpart'
}

# Features of 260 MB meet a limit of 200.
a_memory_limit_sends_the_features_to_disk() {
  rgat generate --path . --dataset_size wide --papers 30000 --dim 1024 --num_classes 4
  limited() {
    docker run --rm --pull never --memory 200m --memory-swap 200m --cpus 1 -v "$PWD":/data:ro rgat:cpu \
      train --dataset_size wide --hidden_channels 16 --max_steps 3 --train_batch_size 8 --fan_out 3,3,3 "$@"
  }
  limited 2>run.out
  grep 'features: .*on disk' run.out
  status=0
  limited --feature_memory host 2>refused.out || status=$?
  [ "$status" = 1 ]
  grep -- '--feature_memory host needs' refused.out
}

docker_stop_leaves_a_checkpoint_to_resume() {
  local run=(--pull never -v "$RGAT_DATA":/data:ro -v "$PWD":/results rgat:cpu train)
  docker run --detach --name stopped "${run[@]}" $endless --out_dir run
  await 30 grep val_accuracy run/metrics.jsonl
  docker stop stopped
  [ "$(docker wait stopped)" = 143 ]
  step=$(grep --count '"loss"' run/metrics.jsonl)
  docker run --rm "${run[@]}" $endless --out_dir run --resume --max_steps $((step + 2)) 2>resumed.out
  grep "Going on from step $step," resumed.out
  [ "$(grep --count '"loss"' run/metrics.jsonl)" = $((step + 2)) ]
}

# NVIDIA's container runtime mounts the driver at that place.
the_gpu_image_trains_on_two_emulated_gpus() {
  local driver=(-v "$emulator/libcuda.so.1":/usr/lib/x86_64-linux-gnu/libcuda.so.1:ro -e EMULATED_GPU_COUNT=2)
  [[ $emulator == *-0 ]] || driver+=(-e LD_PRELOAD="$(g++ -print-file-name=libasan.so)" -e ASAN_OPTIONS=detect_leaks=0)
  docker run --rm --pull never "${driver[@]}" --network=host --shm-size=1g -v "$RGAT_DATA:$RGAT_DATA:ro" -v "$PWD":/results \
    rgat train $golden --path "$RGAT_DATA" --out_dir run
  grep -i '"device": ".*emulated' run/result.json
  grep '"world_size": 2' run/result.json
  has_golden_losses run
}

compose_trains_on_two_nodes() {
  has_bases
  mkdir datasets
  cat >here.yaml <<END
x-here: &here { volumes: ["$PWD/runs:/results/runs"], build: { network: host }, dns: [127.0.0.1] }
services: { node0: *here, node1: *here }
networks: { default: { internal: true } }
END
  RGAT_DATA=$PWD/datasets RGAT_COMMAND="demo --max_steps 10 --threads 1" \
    docker-compose -f "$root/docker/compose.yaml" -f here.yaml up --build --abort-on-container-failure
  grep '"world_size": 2' runs/*/result.json
  grep '"steps": 10' runs/*/result.json
}

needs dockerd docker runc dpkg-query
starts dockerd start_docker
patience=900 check the_cpu_image_builds
patience=900 check the_gpu_image_builds
check the_demo_runs_as_another_user
check the_image_partitions_with_scotch
check a_memory_limit_sends_the_features_to_disk
check docker_stop_leaves_a_checkpoint_to_resume
check the_gpu_image_trains_on_two_emulated_gpus
needs docker-compose
check compose_trains_on_two_nodes
stop_daemons
rmdir /sys/fs/cgroup/{*/,}"$cgroup" 2>/dev/null || true
