#!/usr/bin/env bash
# The check of scripts/check-launchers for --metrics_addr, under Prometheus.
# shellcheck disable=SC2086,SC2154 # that script sets the variables, and its lists of flags are split on purpose

start_prometheus() {
  cat >"$work/prometheus.yml" <<END
scrape_configs:
  - { job_name: rgat, scrape_interval: 1s, static_configs: [{ targets: ["127.0.0.1:9400"] }] }
END
  daemon prometheus prometheus --config.file "$work/prometheus.yml" --storage.tsdb.path "$work/prometheus" --web.listen-address 127.0.0.1:9090
  await 60 curl --silent --fail --noproxy '*' http://127.0.0.1:9090/-/ready >/dev/null
}

holds() { promtool query instant http://127.0.0.1:9090 "$1" | grep '=>'; }

a_live_run_of_two_nodes_is_scraped() {
  trap 'jobs -p | xargs -r kill' EXIT
  rgat train $endless --num_nodes 2 --node_rank 0 --out_dir run --metrics_addr 127.0.0.1:9400 >node0.out 2>&1 &
  rgat train $endless --num_nodes 2 --node_rank 1 >node1.out 2>&1 &
  await 60 holds 'rate(rgat_steps_total[1m]) > 0'
  holds 'rgat_loss >= 0'
  holds 'rgat_stage_seconds_total{rank="1",stage="forward"} > 0'
  curl --fail --noproxy '*' http://127.0.0.1:9400/healthz
  curl --fail --noproxy '*' http://127.0.0.1:9400/metrics | promtool check metrics
}

needs prometheus promtool curl
starts prometheus start_prometheus
check a_live_run_of_two_nodes_is_scraped
