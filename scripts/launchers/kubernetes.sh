#!/usr/bin/env bash
# The checks of scripts/check-launchers for docker/kubernetes.yaml. The API server and the Job controller are
# real. No kubelet runs, so this script starts each pod's command itself, in a network namespace of its own.
# shellcheck disable=SC2016,SC2086,SC2154 # that script sets the variables; the templates are kubectl's

kube=$work/kubernetes
export KUBECONFIG=$kube/config KUBECACHEDIR=$kube/cache
unset KUBERNETES_SERVICE_HOST

start_kubernetes() {
  mkdir -p "$kube"
  local token
  token=$(openssl rand -hex 16)
  openssl genrsa -out "$kube/accounts.key" 2048 2>/dev/null
  echo "$token,admin,1,system:masters" >"$kube/tokens.csv"
  cat >"$KUBECONFIG" <<END
{"apiVersion": "v1", "kind": "Config", "current-context": "here",
 "contexts": [{"name": "here", "context": {"cluster": "here", "user": "admin"}}],
 "clusters": [{"name": "here", "cluster": {"server": "https://127.0.0.1:6443", "certificate-authority": "$kube/apiserver.crt"}}],
 "users": [{"name": "admin", "user": {"token": "$token"}}]}
END
  daemon etcd etcd --data-dir "$kube/etcd" --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
  daemon kube-apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 --advertise-address 127.0.0.1 \
    --endpoint-reconciler-type none --cert-dir "$kube" --token-auth-file "$kube/tokens.csv" --anonymous-auth=false \
    --service-cluster-ip-range 198.51.100.0/24 --service-account-issuer https://127.0.0.1:6443 \
    --service-account-key-file "$kube/accounts.key" --service-account-signing-key-file "$kube/accounts.key"
  await 120 kubectl get --raw /readyz >/dev/null || return
  daemon kube-controller-manager kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false \
    --controllers job-controller,serviceaccount-controller
  await 60 kubectl get serviceaccount default >/dev/null
}

pending_pods() { kubectl get pods --field-selector status.phase=Pending --output name; }
both_pods_are_pending() { [ "$(pending_pods | wc -l)" = 2 ]; }

the_api_server_accepts_the_manifest() {
  kubectl label namespace default pod-security.kubernetes.io/enforce=restricted
  kubectl create secret generic rgat-job --from-literal token="$(openssl rand -hex 32)"
  kubectl apply --validate=strict --warnings-as-errors -f "$root/docker/kubernetes.yaml"
  await 60 both_pods_are_pending
}

# pod_field POD TEMPLATE prints a part of its one container.
pod_field() { kubectl get "$1" --output go-template="{{range .spec.containers}}$2{{end}}"; }

# start_pod POD FLAGS... runs its arguments with its variables, on this folder in place of the image's configs and the volume.
start_pod() {
  local pod=$1 name kind first second value arguments variables=()
  arguments=$(pod_field "$pod" '{{range .args}}{{.}} {{end}}')
  while read -r name kind first second; do
    case $kind in
      secret) value=$(kubectl get secret "$first" --output go-template="{{.data.$second | base64decode}}") ;;
      field) value=$(kubectl get "$pod" --output go-template="{{index .metadata.annotations \"$(cut -d "'" -f 2 <<<"$first")\"}}") ;;
    esac
    variables+=("$name=$value")
    arguments=${arguments//"\$($name)"/$value}
  done < <(pod_field "$pod" '{{range .env}}{{.name}} {{with .valueFrom.secretKeyRef}}secret {{.name}} {{.key}}{{end}}
    {{- with .valueFrom.fieldRef}}field {{.fieldPath}}{{end}}{{"\n"}}{{end}}')
  arguments=${arguments//=\/opt\/rgat\/configs/=.}
  name=$(kubectl get "$pod" --output jsonpath='{.spec.hostname}.{.spec.subdomain}')
  ip netns exec "$name" env HOME=/nonexistent "${variables[@]}" rgat ${arguments//=\/volume/=.} "${@:2}" >"$name.out" 2>&1 &
  pids[$pod]=$!
}

# end_pods STATUS waits for both to exit with it, and tells the API server as a kubelet would.
end_pods() {
  local pod status phase
  for pod in "${!pids[@]}"; do
    status=0 phase=Succeeded
    wait "${pids[$pod]}" || status=$? phase=Failed
    [ "$status" = "$1" ]
    kubectl patch "$pod" --subresource status --patch "{\"status\": {\"phase\": \"$phase\",
      \"containerStatuses\": [{\"name\": \"rgat\", \"state\": {\"terminated\": {\"exitCode\": $status}}}]}}"
  done
  pids=()
}

the_pods_train_and_go_on_after_a_preemption() {
  declare -A pids
  trap 'kill "${pids[@]}" 2>/dev/null || true' EXIT
  ip link add switch up type bridge
  for n in 0 1; do
    ip netns add rgat-$n.rgat
    ip link add cable$n up master switch type veth peer name eth0 netns rgat-$n.rgat
    ip -n rgat-$n.rgat -batch - <<<"address add 192.0.2.1$n/24 dev eth0"$'\nlink set eth0 up\nlink set lo up'
  done
  printf '127.0.0.1 localhost\n192.0.2.10 rgat-0.rgat\n' >hosts
  mount --bind hosts /etc/hosts
  ln -s "$RGAT_DATA" datasets
  echo "cpu_mode: true" >full-8xh100.yaml

  for pod in $(pending_pods); do start_pod "$pod" $endless; done
  await 60 grep val_accuracy run/metrics.jsonl
  kill -TERM "${pids[$pod]}"
  end_pods 143
  step=$(grep --count '"loss"' run/metrics.jsonl)

  await 90 both_pods_are_pending
  [ -z "$(kubectl get job rgat --output jsonpath='{.status.failed}')" ]
  for pod in $(pending_pods); do start_pod "$pod" $endless --max_steps $((step + 2)); done
  end_pods 0
  grep "\"msg\":\".* step $step," rgat-0.rgat.out
  grep '"world_size": 2' run/result.json
  kubectl wait job rgat --for condition=Complete --timeout 30s
}

needs etcd kube-apiserver kube-controller-manager kubectl openssl
starts kube-apiserver start_kubernetes
check the_api_server_accepts_the_manifest
patience=240 check the_pods_train_and_go_on_after_a_preemption
