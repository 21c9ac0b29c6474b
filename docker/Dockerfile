# docker build -f docker/Dockerfile -t rgat .                      for A100, H100 and B200
# docker build -f docker/Dockerfile --target cpu -t rgat:cpu .     without NVIDIA's libraries
#
# To serve a run, with its data set in ./datasets and a secret in RGAT_SERVE_TOKEN:
#   docker run -e RGAT_SERVE_TOKEN -p 127.0.0.1:8080:8080 -v ./datasets:/data -v ./runs:/results/runs:ro \
#       rgat:cpu serve runs/films --path /data --listen :8080
#
# Everything is built and run on one Debian release, since the Gloo shim must meet the Gloo that it was
# compiled for. The other two images only lend files. All three exist for amd64 and arm64.
ARG BASE_IMAGE=docker.io/library/debian:12.12-slim
ARG GO_IMAGE=docker.io/library/golang:1.26.8-bookworm
ARG CUDA_IMAGE=docker.io/nvidia/cuda:12.9.1-devel-ubuntu22.04

FROM ${GO_IMAGE} AS go

FROM ${BASE_IMAGE} AS source
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates g++ libgloo-dev \
    && rm -rf /var/lib/apt/lists/*
COPY --from=go /usr/local/go /usr/local/go
ENV PATH=/usr/local/go/bin:$PATH
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .

FROM ${BASE_IMAGE} AS runtime
# Both folders are open to all, so that --user works even where nothing is mounted.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libgloo0 metis ptscotch \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -m 1777 /data /results
COPY configs /opt/rgat/configs
COPY scripts/run_and_time.sh /usr/local/bin/
ENV RGAT_DATA=/data
WORKDIR /results
EXPOSE 8080
ENTRYPOINT ["rgat"]
CMD ["--help"]

FROM source AS cpu-build
ARG VERSION
RUN scripts/build --cpu -ldflags "-s -w -X github.com/rgat/rgat/internal/base/version.stamped=${VERSION}"

FROM runtime AS cpu
COPY --from=cpu-build /src/bin/rgat /usr/local/bin/

FROM ${CUDA_IMAGE} AS cuda

FROM source AS gpu-build
COPY --from=cuda /usr/local/cuda/include /usr/local/cuda/include
ARG VERSION
RUN scripts/build -ldflags "-s -w -X github.com/rgat/rgat/internal/base/version.stamped=${VERSION}"

FROM runtime AS gpu
# The wildcard is x86_64 or aarch64. It also works in builders that set no TARGETARCH.
COPY --from=cuda /usr/local/cuda/lib64/libcublas.so.12 /usr/local/cuda/lib64/libcublasLt.so.12 /usr/lib/*-linux-gnu/libnccl.so.2 /usr/local/lib/
# NCCL opens rdma-core's libibverbs.so.1 by itself where there is InfiniBand.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ibverbs-providers ibverbs-utils libibverbs1 librdmacm1 \
    && rm -rf /var/lib/apt/lists/* \
    && ldconfig
# NVIDIA's container runtime and Enroot mount the host's driver and NVML where they find these.
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=gpu-build /src/bin/rgat /usr/local/bin/
