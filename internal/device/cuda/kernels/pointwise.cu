// Kernels that touch each element once: copies, the loss and Adam.
#include "matrix.cuh"

constexpr int loads_in_flight = SPAN / warp_size;

template <class Unit>
DEVICE void copy_units(const RowCopyJob &a, const Share &share) {
  const bool is_zero = a.src.type == ABSENT;
  for_each_span(share, a.dst.rows, a.units, SPAN, [&](int row, int first) {
    const int left = a.units - first - lane();
    Unit units[loads_in_flight] = {};
    if (!is_zero) {
      const Unit *from = reinterpret_cast<const Unit *>(row_of(a.src, row)) + first + lane();
      EACH(i, loads_in_flight) if (i * warp_size < left) units[i] = from[i * warp_size];
    }
    Unit *to = reinterpret_cast<Unit *>(row_of(a.dst, row)) + first + lane();
    EACH(i, loads_in_flight) if (i * warp_size < left) to[i * warp_size] = units[i];
  });
}

DEVICE void convert(const RowCopyJob &a, const Share &share) {
  for_each_span(share, a.dst.rows, a.dst.cols, SPAN * PACK, [&](int row, int first) {
    const char *from = row_of(a.src, row);
    char *to = row_of(a.dst, row);
    const int col = first + lane() * PACK, left = a.dst.cols - col;
    with_format(a.src, a.dst.cols % PACK == 0 || a.dst.cols - first >= SPAN * PACK, [&](auto format) {
      typename decltype(format)::Raw raw[loads_in_flight] = {};
      EACH(i, loads_in_flight) {
        const int skip = i * warp_columns;
        if (skip < left) raw[i] = format.read(a.src, from, col + skip, left - skip);
      }
      EACH(i, loads_in_flight) {
        const int skip = i * warp_columns;
        if (skip < left) store(a.dst, to, col + skip, left - skip, decode(format, a.src, raw[i]), a.add);
      }
    });
  });
}

KERNEL(copy_rows, Launch<RowCopyJob>, BLOCK_THREADS, 3) {
  const Share share = a.share();
  const RowCopyJob &job = a.jobs[share.job];
  switch (job.unit_bytes) {
    case 0: return convert(job, share);
    case 16: return copy_units<uint4>(job, share);
    case 8: return copy_units<uint2>(job, share);
    case 4: return copy_units<unsigned>(job, share);
    case 2: return copy_units<unsigned short>(job, share);
    default: return copy_units<unsigned char>(job, share);
  }
}

// A warp takes a seed.
KERNEL(cross_entropy, LossArguments, BLOCK_THREADS, 4) {
  const int classes = a.logits.cols, first = lane() * PACK;
  for (int seed = warp_in_grid(); seed < a.logits.rows; seed += warps_in_grid()) {
    const char *logits = row_of(a.logits, seed);
    float largest = -INFINITY;
    int answer = classes;
    const auto consider = [&](float logit, int col) {
      if (logit > largest || (logit == largest && col < answer)) {
        largest = logit;
        answer = col;
      }
    };
    for (int col = first; col < classes; col += warp_columns) {
      const Pack x = load(a.logits, logits, col, classes - col);
      EACH(i, PACK) if (col + i < classes) consider(x.at[i], col + i);
    }
    for (int distance = warp_size / 2; distance > 0; distance /= 2) {
      const float other = __shfl_xor_sync(all_lanes, largest, distance);
      consider(other, __shfl_xor_sync(all_lanes, answer, distance));
    }

    float sum = 0;
    for (int col = first; col < classes; col += warp_columns) {
      const Pack x = load(a.logits, logits, col, classes - col);
      EACH(i, PACK) if (col + i < classes) sum += expf(x.at[i] - largest);
    }
    sum = sum_lanes(sum);

    const int label = a.labels[seed];
    if (lane() == 0) {
      a.results[2ll * seed] = a.weight * (logf(sum) + (largest - reinterpret_cast<const float *>(logits)[label]));
      a.results[2ll * seed + 1] = answer == label;
    }
    if (a.gradient.type == ABSENT) continue;
    const float share = 1 / sum;
    for (int col = first; col < classes; col += warp_columns) {
      Pack x = load(a.logits, logits, col, classes - col);
      EACH(i, PACK) x.at[i] = a.weight * (expf(x.at[i] - largest) * share - (col + i == label));
      store(a.gradient, row_of(a.gradient, seed), col, classes - col, x);
    }
  }
}

KERNEL(adam, AdamArguments, BLOCK_THREADS, 3) {
  const long long size = a.parameters.cols;
  for (long long col = (1ll * blockIdx.x * BLOCK_THREADS + threadIdx.x) * PACK; col < size; col += 1ll * gridDim.x * BLOCK_THREADS * PACK) {
    const int count = size - col;
    const auto get = [=](const Matrix &m) { return load(m, m.base, col, count); };
    Pack g = get(a.gradients), p = get(a.parameters), m = get(a.mean), v = get(a.variance);
    EACH(i, PACK) {
      g.at[i] += a.penalty * p.at[i];
      p.at[i] *= a.kept;
      m.at[i] = a.beta1 * m.at[i] + a.rest1 * g.at[i];
      v.at[i] = a.beta2 * v.at[i] + a.rest2 * g.at[i] * g.at[i];
      p.at[i] -= a.step_size * m.at[i] / (sqrtf(v.at[i]) * a.correction + a.epsilon);
    }
    store(a.parameters, a.parameters.base, col, count, p);
    store(a.mean, a.mean.base, col, count, m);
    store(a.variance, a.variance.base, col, count, v);
  }
}
