// The arguments of the kernel for regression and multi-label losses, shared with Go through cgo.
#pragma once

#include "arguments.h"

// The values of device.LossKind.
enum { BINARY_CROSS_ENTROPY, ABSOLUTE_ERROR, SQUARED_ERROR };

typedef struct {
  Matrix outputs, targets, gradient;
  float *results;  // for each seed, its weighted loss and a 0
  float weight;
  int kind;
} PointwiseLossArguments;
