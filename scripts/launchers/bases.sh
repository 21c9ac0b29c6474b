#!/usr/bin/env bash
# Makes the Dockerfile's three bases from this machine's own files, for scripts/check-launchers.
# shellcheck disable=SC2016,SC2154 # that script sets the variables, and other programs expand some

# fetched are the packages that the Dockerfile installs. The base holds them already, as there is no network.
fetched="ca-certificates g++ libgloo-dev libgloo0 metis ptscotch ibverbs-providers ibverbs-utils libibverbs1 librdmacm1"

# packages_of_base lists Debian's essential packages, apt, the fetched ones, and all that those need.
packages_of_base() {
  local essential
  essential=$(dpkg-query --show --showformat '${Essential} ${Package}\n' | sed -n 's/^yes //p')
  # shellcheck disable=SC2086
  apt-cache -o Dir::State::lists=/nonexistent -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= \
    depends --recurse --installed --important apt mawk $essential $fetched | grep '^\w' | grep -Fxf <(dpkg-query --show --showformat '${Package}\n')
}

# make_base also has the build see this checkout's paths and Go's settings, under which Go's cache knows the packages.
make_base() {
  local - packages cuda_home extra=$work/base
  set +x # it would trace every file
  mapfile -t packages < <(packages_of_base)
  cuda_home=$(dirname "$("$root/scripts/with-cuda" printenv RGAT_CUDA_INCLUDE)")
  mkdir -p "$extra"/{etc/apt,var/lib/{apt,dpkg/info},tmp,"$root","${cuda_home%/*}",usr/local/{bin,lib}}
  chmod 1777 "$extra/tmp"
  ln -s "$root" "$extra/src"
  [ "$cuda_home" = /usr/local/cuda ] || ln -s /usr/local/cuda "$extra/$cuda_home"
  cp /usr/share/base-passwd/passwd.master "$extra/etc/passwd"
  cp /usr/share/base-passwd/group.master "$extra/etc/group"
  dpkg-query --status "${packages[@]}" >"$extra/var/lib/dpkg/status"
  # Each counts as nobody's wish until the Dockerfile asks for it.
  printf 'Package: %s\nAuto-Installed: 1\n\n' "${packages[@]}" >"$extra/var/lib/apt/extended_states"
  {
    printf '%s\n' /bin /sbin /lib /lib64 {/usr/bin,/etc/alternatives}/{awk,cc,c++,which}
    dpkg-query --listfiles "${packages[@]}" | sed -E 's,^/(bin|sbin|lib|lib64)/,/usr/\1/,' |
      grep -E '^/(etc|usr|var)/' | grep -Ev '^/usr/share/(doc|man|info|locale)/|/lto1$|lto-dump'
  } | sort -u | while read -r path; do
    if [ -L "$path" ] || [ -f "$path" ]; then echo "$path" >&3; elif [ -d "$path" ]; then echo "$extra$path"; fi
  done 3>"$work/base.list" | xargs -d '\n' mkdir -p
  tar --create --directory "$extra" . --no-recursion --files-from "$work/base.list" |
    docker import --change "ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin GOPROXY=off" \
      --change "ENV GOCACHE=$(go env GOCACHE) GOMODCACHE=$(go env GOMODCACHE)" \
      --change "ENV GOFLAGS=\"$(go env GOFLAGS)\" CUDA_HOME=$cuda_home XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache}" - "$BASE_IMAGE"
}

make_go_image() {
  tar --create --directory "$(go env GOROOT)" --transform 's,^\.,usr/local/go,S' \
    --exclude ./test --exclude ./api --exclude ./src/cmd --exclude testdata --exclude '*_test.go' . | docker import - "$GO_IMAGE"
}

# make_cuda_image has NVIDIA's headers, and the emulator's cuBLAS and NCCL. NCCL is a link, as in NVIDIA's image,
# and is in arm64's folder on any machine, so that the Dockerfile cannot depend on the name of amd64's.
make_cuda_image() {
  local image=$work/cuda
  mkdir -p "$image"/usr/{local/cuda/lib64,lib/aarch64-linux-gnu}
  cp -rL "$("$root/scripts/with-cuda" printenv RGAT_CUDA_INCLUDE)" "$image/usr/local/cuda/include"
  cp "$emulator/libcublas.so.12" "$image/usr/local/cuda/lib64"
  cp "$emulator/libcublas.so.12" "$image/usr/local/cuda/lib64/libcublasLt.so.12"
  cp "$emulator/libnccl.so.2" "$image/usr/lib/aarch64-linux-gnu/libnccl.so.2.27.3"
  ln -s libnccl.so.2.27.3 "$image/usr/lib/aarch64-linux-gnu/libnccl.so.2"
  tar --create --directory "$image" . | docker import - "$CUDA_IMAGE"
}

# write_runtime writes a runc that lends Go's two caches to the stages that have Go, so that no build starts cold.
write_runtime() {
  local lent='{"type":"bind","source":"%s","destination":"%s","options":["rbind","%s"]},' mounts
  # shellcheck disable=SC2059
  printf -v mounts "$lent" "$(go env GOCACHE)"{,} rw "$(go env GOMODCACHE)"{,} ro
  cat >"$1" <<END
#!/bin/sh
for argument; do
  [ "\$previous" != --bundle ] || sed -i '\\,PATH=/usr/local/go/bin,s|"mounts":\\[|&$mounts|' "\$argument/config.json"
  previous=\$argument
done
exec runc "\$@"
END
  chmod +x "$1"
}
