// The losses that compare each output with a target of its own.
#include "loss.h"
#include "matrix.cuh"

// compare returns one output's loss in x, and its derivative in y.
DEVICE float2 compare(int kind, float x, float y) {
  const float error = x - y;
  if (kind == ABSOLUTE_ERROR) return make_float2(fabsf(error), (error > 0) - (error < 0));
  if (kind == SQUARED_ERROR) return make_float2(error * error, 2 * error);
  const float small = expf(-fabsf(x));
  return make_float2(fmaxf(x, 0) - x * y + log1pf(small), (x < 0 ? small : 1) / (1 + small) - y);
}

// A warp takes a seed.
KERNEL(pointwise_loss, PointwiseLossArguments, BLOCK_THREADS, 3) {
  const int cols = a.outputs.cols;
  for (int seed = warp_in_grid(); seed < a.outputs.rows; seed += warps_in_grid()) {
    float sum = 0;
    for (int col = lane() * PACK; col < cols; col += warp_columns) {
      Pack x = load(a.outputs, row_of(a.outputs, seed), col, cols - col);
      const Pack y = load(a.targets, row_of(a.targets, seed), col, cols - col);
      EACH(i, PACK) if (col + i < cols) {
        const float2 compared = compare(a.kind, x.at[i], y.at[i]);
        sum += compared.x;
        x.at[i] = a.weight * compared.y;
      }
      if (a.gradient.type != ABSENT) store(a.gradient, row_of(a.gradient, seed), col, cols - col, x);
    }
    sum = sum_lanes(sum);
    if (lane() == 0) {
      a.results[2ll * seed] = a.weight * sum;
      a.results[2ll * seed + 1] = 0;
    }
  }
}
