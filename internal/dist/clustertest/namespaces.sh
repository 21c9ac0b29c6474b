#!/usr/bin/env bash
# Usage: unshare --map-root-user --net --mount namespaces.sh /path/to/rgat
# Three nodes, each with a network namespace, a copy of the binary and its own part alone, pass the golden
# check; then one's cable is pulled. The bridge that joins them has no way out.
set -euo pipefail
rgat=$1
golden=$(cd "$(dirname "$0")/../../../testdata/golden" && pwd)
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill -9; rm -rf "$work"' EXIT
cd "$work"
export XDG_CONFIG_HOME=$work/config # shared, as a home folder is, so that all find the secret that node 0 makes
unset RGAT_JOB_TOKEN

fail() {
  echo "$*" >&2
  tail -n 20 node*/log >&2
  exit 1
}

"$rgat" partition --src_path "$golden" --dst_path all --dataset_size mini --num_partitions 3 >/dev/null 2>&1
mount -t tmpfs none /run
ip link add switch up type bridge
for n in 0 1 2; do
  ip netns add "node$n"
  ip link add "cable$n" up master switch type veth peer name eth0 netns "node$n"
  ip -n "node$n" address add "192.0.2.1$n/24" dev eth0
  ip -n "node$n" link set eth0 up
  ip -n "node$n" link set lo up
  mkdir -p "node$n/datasets/mini-partitions"
  cp -r all/mini-partitions/{manifest.json,owners,seeds,"part$n"} "node$n/datasets/mini-partitions"
  cp "$rgat" "node$n"
done

# start FLAGS... starts every node. One is told its interface, and the others find theirs.
start() {
  pids=()
  for n in 0 1 2; do
    ip netns exec "node$n" env --chdir "node$n" -u RGAT_DATA GLOO_SOCKET_IFNAME="$([ $n != 2 ] || echo eth0)" ./rgat train --cpu_mode \
      --auto=false --dataset_size mini --num_classes 7 --hidden_channels 16 --fan_out=-1,-1,-1 --dropout 0 --init_weights "$golden/rgat/initial.safetensors" \
      --num_nodes 3 --node_rank $n --master_addr 192.0.2.10 "$@" >"node$n/log" 2>&1 &
    pids+=($!)
  done
}

start --epochs 3 --out_dir golden
for pid in "${pids[@]}"; do wait "$pid" || fail "a node has failed"; done
losses=$(grep -oP '"loss":\K[0-9.]+' node0/golden/metrics.jsonl | xargs printf '%.4f ')
[ "$losses" = "2.2476 2.1895 2.1395 " ] || fail "the losses are $losses"

timeout=6
start --epochs 99999 --out_dir cut --rpc_timeout $timeout
began=$SECONDS
until [ -s node0/cut/metrics.jsonl ]; do
  ((SECONDS - began < 60)) || fail "the run has not begun"
  sleep 0.1
done
ip link set cable1 down
began=$SECONDS
for pid in "${pids[@]}"; do ! wait "$pid" || fail "a node that lost another has exited with 0"; done
((SECONDS - began <= timeout)) || fail "the nodes stopped after $((SECONDS - began)) s"
for n in 0 2; do grep -q 'node 1 .* is lost' "node$n/log" || fail "node $n does not name node 1"; done
echo "Three nodes in separate namespaces: golden losses, and a cut cable named after $((SECONDS - began)) s"
