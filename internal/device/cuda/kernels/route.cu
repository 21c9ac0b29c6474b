// Finding the machines and rows of nodes, as device.Router says. Atomics decide the order among the ids for one
// machine, which changes no result: each answer goes back to the place that its question came from.
#include "lists.cuh"

DEVICE int owner_of(const Ownership &o, int id) {
  if (o.block > 0) return id / o.block % o.machines;
  return o.owner_bytes == 1 ? static_cast<const unsigned char *>(o.owners)[id] : static_cast<const unsigned short *>(o.owners)[id];
}

DEVICE int row_of(const Ownership &o, int id) {
  if (o.block > 0) return owner_of(o, id) == o.machine ? id / o.block / o.machines * o.block + id % o.block : HOLE;
  const unsigned long long group = o.groups[id / 32];
  const unsigned owned = unsigned(group), bit = 1u << id % 32;
  return owned & bit ? int(group >> 32) + __popc(owned & (bit - 1)) : HOLE;
}

// Leaves in found each id's place among its list's ids for its owner. The lanes with one owner share an atomic.
LIST_KERNEL(count_owners, RouteJob) {
  const RouteJob &job = a.mine();
  for (int first = warp_in_grid() * warp_size; first < job.count; first += warps_in_grid() * warp_size) {
    const int i = first + lane(), owner = i < job.count ? owner_of(job.ownership, job.ids[i]) : HOLE;
    const unsigned alike = __match_any_sync(all_lanes, owner);
    const int leader = __ffs(alike) - 1;
    int before = 0;
    if (lane() == leader && owner != HOLE) {
      before = atomicAdd(&job.by_machine[owner * job.lists + job.list], __popc(alike));
      atomicAdd(&job.by_list[job.list * job.ownership.machines + owner], __popc(alike));
    }
    before = __shfl_sync(all_lanes, before, leader);
    if (owner != HOLE) job.found[i] = before + __popc(alike & ((1u << lane()) - 1));
  }
}

LIST_KERNEL(place_by_owner, RouteJob) {
  const RouteJob &job = a.mine();
  const int *own_starts = job.by_list + job.list * job.ownership.machines;
  for_each_item(job.count, [&](int i) {
    const int id = job.ids[i], owner = owner_of(job.ownership, id), place = job.found[i];
    job.sorted[job.by_machine[owner * job.lists + job.list] + place] = id;
    job.found[i] = own_starts[owner] - own_starts[0] + place;
  });
}

LIST_KERNEL(find_rows, RouteJob) {
  const RouteJob &job = a.mine();
  for_each_item(job.count, [&](int i) {
    const int row = job.found[i] = row_of(job.ownership, job.ids[i]);
    if (row == HOLE) WRITE_SAME(*job.foreign, 1);
  });
}
