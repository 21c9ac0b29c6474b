// Drawing neighbours, exactly as device.Sampler says. The graph may be across the bus, so each of its
// values is read once, by a thread that waits for nothing else.
#include "lists.cuh"
#include "philox.cuh"

DEVICE bool keeps_all(const DrawJob &job, long long degree) { return job.fan_out < 0 || degree <= job.fan_out; }

DEVICE Neighbours neighbours_of(const DrawJob &job, long long row) {
  if (job.answered) return job.answered[row];
  const long long first = element<long long>(job.offsets, row);
  return {first, element<long long>(job.offsets, row + 1) - first};
}

LIST_KERNEL(count_neighbours, DrawJob) {
  const DrawJob &job = a.mine();
  for_each_item(job.count, [&](int i) {
    const Neighbours list = neighbours_of(job, job.rows[i]);
    const int kept = keeps_all(job, list.degree) ? int(min(list.degree, 0x7FFFFFFFll)) : job.fan_out;
    job.neighbours[i] = list;
    job.edges_before[i] = kept;
    if (job.dsts_before) job.dsts_before[i] = kept > 0;
  });
}

LIST_KERNEL(index_answers, AnswerJob) {
  const AnswerJob &job = a.mine();
  for_each_item(job.count, [&](int i) {
    const int before = job.edges_before[i];
    job.answered[i] = {job.first + before, job.edges_before[i + 1] - before};
  });
}

// Floyd gives any one slot of Floyd's method without the others' results, so each edge has its own thread.
struct Floyd {
  unsigned long long key;
  unsigned node;
  long long spare;  // the degree less the fan-out; slot s falls back on edge spare + s

  DEVICE long long below(unsigned low, unsigned high, int slot) const {
    return __umul64hi(static_cast<unsigned long long>(high) << 32 | low, spare + slot + 1);
  }

  DEVICE long long draw(int slot) const {
    const uint4 bits = philox_block(key, node, slot / 2);
    return slot % 2 ? below(bits.z, bits.w, slot) : below(bits.x, bits.y, slot);
  }

  DEVICE bool drawn_before(int slot, long long edge) const {
    for (int even = 0; even < slot; even += 2) {
      const uint4 bits = philox_block(key, node, even / 2);
      if (below(bits.x, bits.y, even) == edge || (even + 1 < slot && below(bits.z, bits.w, even + 1) == edge)) return true;
    }
    return false;
  }

  // An edge is taken if an earlier slot drew it, or if it is the fallback of an earlier slot whose own draw was taken.
  DEVICE long long edge(int slot) const {
    const long long own = draw(slot);
    int asking = slot;
    for (long long wanted = own; !drawn_before(asking, wanted); wanted = draw(asking)) {
      if (wanted < spare || wanted == spare + asking) return own;
      asking = int(wanted - spare);
    }
    return spare + slot;
  }
};

KERNEL(draw_neighbours, Jobs<DrawJob>, LIST_THREADS, 3) {
  const DrawJob &job = a.mine();
  const int edges = job.edges_before[job.count];
  for_each_item(job.room, [&](int place) {
    int source = HOLE;
    if (place < edges) {
      const int i = range_of(job.edges_before, job.count, place), slot = place - job.edges_before[i];
      const Neighbours list = job.neighbours[i];
      const Floyd floyd = {job.key, unsigned(job.frontier[i]), list.degree - job.fan_out};
      source = element<int>(job.sources, list.first + (keeps_all(job, list.degree) ? slot : floyd.edge(slot)));
    }
    job.drawn[place] = source;
  });
}

// The last offset of a hop is also the first of the next, which writes the same value.
LIST_KERNEL(list_destinations, DestinationsJob) {
  const DestinationsJob &job = a.mine();
  for_each_item(job.count + 1, [&](int i) {
    const int place = job.dsts_before[i];
    if (i < job.count && job.dsts_before[i + 1] == place) return;
    WRITE_SAME(job.offsets[place], job.first_edge + job.edges_before[i]);
    if (i < job.count) job.dsts[place] = job.first_row + i;
  });
}
