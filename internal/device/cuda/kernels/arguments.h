// The arguments of the model's kernels, shared with Go through cgo.
#pragma once

// The values of dtype.Type.
enum { ABSENT, FLOAT32, FLOAT16, BFLOAT16, FLOAT8 };

enum {
  // A lane works on a pack of neighbouring elements: 16 bytes of a 16-bit type.
  PACK = 8,
  // A warp takes one span of a row at a time: so many packs, or units of a copy.
  SPAN = 128,
  BLOCK_THREADS = 256,
  // For kernels that need many registers, and whose warps finish at different times.
  SMALL_BLOCK_THREADS = 128,
  // A lane holds the sums of so many heads at once.
  HEAD_GROUP = 4,
  // The edges of a popular source are summed in runs of this length, each by a warp of its own.
  RUN = 64,
  // A warp takes so many sources at a time, and so many columns of a row that it merges.
  SOURCE_GROUP = 8,
  MERGE_COLUMNS = 512,
  // A kernel's arguments may have so many bytes, and a launch takes at most so many jobs.
  ARGUMENT_BYTES = 4096,
  MOST_JOBS = 32,
};

// Matrix is a device.Matrix.
typedef struct {
  char *base;
  const int *pick, *index;
  long long stride;  // in bytes
  int rows, cols;
  float scale;
  short type;
  short aligned;  // every row starts on a 16-byte boundary
} Matrix;

// RowCopyJob copies bits if it has units, and otherwise converts. An absent src is zeros.
typedef struct {
  Matrix dst, src;
  int unit_bytes, units;  // a row is so many units, which are aligned to their size
  int add;
} RowCopyJob;

// Term is a device.Term.
typedef struct {
  Matrix values;
  const int *rows;
  int *places;  // where each row of the sum is in rows; undefined for one that is not there
} Term;

// PlaceJob fills a term's places, and writes the term where its MergeJob will find it.
typedef struct {
  Term term;
  Term *copy;
} PlaceJob;

// What a MergeJob does with a sum before it writes it.
enum { KEEP, ACTIVATE, ACTIVATE_BACKWARD };

typedef struct {
  Matrix out, base;
  Matrix activated;  // the forward pass's output, for ACTIVATE_BACKWARD
  const Term *terms;
  const int *ids;
  unsigned long long key;
  int term_count, epilogue;
  unsigned threshold;
  float gain, slope;
} MergeJob;

typedef struct {
  Matrix logits, gradient;
  const int *labels;
  float *results;  // for each seed, its weighted loss and whether it was right
  float weight;
} LossArguments;

typedef struct {
  Matrix parameters, gradients, mean, variance;
  float step_size, correction, beta1, beta2, rest1, rest2, epsilon;  // rest is 1 - beta
  float penalty, kept;                                               // kept is 1 - the weight decay of one step
} AdamArguments;

typedef struct {
  Matrix folded, vectors, weights;
  Matrix d_folded, d_vectors, d_weights;
} FoldJob;

// RowSumJob sums rows into partials, a row for each of its blocks.
typedef struct {
  Matrix partials, rows;
} RowSumJob;

// PartsJob sets, or adds to, out the sum of the parts of its shape that partials holds one after another.
typedef struct {
  Matrix out, partials;
  int add;
} PartsJob;

// Edges is the part of a device.Attention that every pass needs.
typedef struct {
  const int *offsets, *src;
  float *saved;  // for each edge and head: its softmax weight, negated if its score was not positive
  int from, to, heads;
  int width;  // of one head's value
  int shared;
  float slope;
} Edges;

typedef struct {
  Edges edges;
  Matrix values, queries, src_vectors, dst_vectors, out;
  int add;
} AttendJob;

typedef struct {
  Edges edges;
  Matrix values, queries, dst_vectors, d_out, d_queries;
  Matrix src_partials, dst_partials;  // each block's share of the vectors' gradients
  float *d_scores;                    // for each edge and head
  float *d_query_scores;              // for each destination of the tile and head, the sum of its d_scores
  int set_queries;
} AttendBackwardJob;

typedef struct {
  Edges edges;
  Matrix src_vectors, d_out, d_values;
  Matrix runs;  // a row for each RUN of source_edges
  const int *source_offsets, *source_edges, *edge_dst;
  const float *d_scores;
  int set_values;
} SourceJob;
