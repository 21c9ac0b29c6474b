// Memory. Each device has a region that only its own work and its peers' can touch; pinned memory has one more.
// Fresh memory is NaN in every type, and no address is used twice, so that a use after free shows.
// An idle device computes nothing. Its fresh memory is zero, so that a run reads a finite loss.
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>

#include "emulator.h"
#include "races.h"

using namespace emulated;

namespace {

constexpr size_t region_bytes = size_t(1) << 39, alignment = 256;
const size_t page = getpagesize();
constexpr int pinned_region = max_devices;
constexpr unsigned all_devices = (1u << max_devices) - 1;
// Past this much, an allocation is left untouched, so that a test can hold a sparse table of many gigabytes.
constexpr size_t most_filled = 4 << 20;

struct Allocation {
  size_t bytes;
  int device;
  bool pinned;
  bool registered;  // pinned, but the caller's own
};

char *const regions = [] {
  char *start = static_cast<char *>(
      mmap(nullptr, (max_devices + 1) * region_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  if (start == MAP_FAILED) fault("mmap", "no address space for the devices");
  return start;
}();

std::mutex machine;
unsigned open_devices;

std::mutex books;
std::map<const char *, Allocation> allocations;
// A region is in use from its bottom to its top.
size_t bottoms[max_devices], tops[max_devices + 1], held[max_devices];

char *bottom_of(int device) { return regions + device * region_bytes + bottoms[device]; }

size_t capacity() { return setting("MEMORY", 16ll << 30); }

bool is_idle() { return setting("IDLE", 0); }

// An allocation starts a little way into its first page, and a page of red zone follows it.
size_t footprint(size_t bytes) { return (alignment + bytes + 2 * page - 1) / page * page; }

int protection(int region) {
  return region == pinned_region || open_devices >> region & 1 ? PROT_READ | PROT_WRITE : PROT_NONE;
}

void *allocate(size_t bytes, int device, bool pinned) {
  std::scoped_lock lock(machine, books);
  const int region = pinned ? pinned_region : device;
  if (bytes > region_bytes || footprint(bytes) > region_bytes - tops[region]) return nullptr;
  if (!pinned && held[device] + bytes > capacity()) return nullptr;
  char *start = regions + region * region_bytes + tops[region], *address = start + alignment;
  tops[region] += footprint(bytes);
  if (!pinned) held[device] += bytes;
  allocations[address] = {bytes, device, pinned, false};

  if (is_idle()) {
    mprotect(start, footprint(bytes), protection(region));
    return address;
  }
  mprotect(start, footprint(bytes), PROT_READ | PROT_WRITE);
  memset(address, 0xFF, std::min(bytes, most_filled));
  mprotect(start, footprint(bytes), protection(region));
  ASAN_POISON_MEMORY_REGION(start, alignment);
  ASAN_POISON_MEMORY_REGION(address + bytes, footprint(bytes) - alignment - bytes);
  return address;
}

auto discard(decltype(allocations)::iterator entry) {
  const auto &[address, allocation] = *entry;
  races::forget(address, allocation.bytes);
  if (allocation.registered) return allocations.erase(entry);
  if (!allocation.pinned) held[allocation.device] -= allocation.bytes;
  char *start = const_cast<char *>(address) - alignment;
  madvise(start, footprint(allocation.bytes), MADV_DONTNEED);
  if (allocation.pinned) mprotect(start, footprint(allocation.bytes), PROT_NONE);  // so that Go faults too
  if (!is_idle()) ASAN_POISON_MEMORY_REGION(address, std::min(allocation.bytes, most_filled));
  return allocations.erase(entry);
}

CUresult free_memory(const void *address, bool pinned, bool registered) {
  REQUIRE_CONTEXT(device);
  finish_device(device);  // the driver waits too, which can deadlock with a collective
  std::scoped_lock lock(machine, books);
  const auto entry = allocations.find(static_cast<const char *>(address));
  REQUIRE(entry != allocations.end() && entry->second.pinned == pinned && entry->second.registered == registered,
          CUDA_ERROR_INVALID_VALUE);
  discard(entry);
  return CUDA_SUCCESS;
}

// find copies out the allocation that holds all the bytes.
bool find(const void *address, size_t bytes, Allocation *found) {
  std::lock_guard lock(books);
  const char *first = static_cast<const char *>(address);
  auto entry = allocations.upper_bound(first);
  if (entry == allocations.begin()) return false;
  --entry;
  *found = entry->second;
  return first + bytes <= entry->first + found->bytes;
}

unsigned owner(const Allocation &allocation) { return allocation.pinned ? 0 : 1u << allocation.device; }

void *pointer(CUdeviceptr address) { return reinterpret_cast<void *>(address); }

}  // namespace

namespace emulated {

std::unique_lock<std::mutex> open_memory(unsigned devices) {
  std::unique_lock lock(machine);
  const unsigned changed = open_devices ^ devices;
  open_devices = devices;
  for (int device = 0; device < max_devices; device++) {
    if (changed >> device & 1) mprotect(bottom_of(device), tops[device] - bottoms[device], protection(device));
  }
  return lock;
}

bool reachable(int device, const void *address, size_t bytes) {
  Allocation allocation;
  return find(address, bytes, &allocation) && (allocation.pinned || peers_of(device) >> allocation.device & 1);
}

void expect_mapped(const void *address) {
  if (uintptr_t(address) - uintptr_t(regions) < (max_devices + 1) * region_bytes) return;
  if (Allocation registered; !find(address, 0, &registered)) fault("kernel", "a matrix is neither in device memory nor pinned");
}

void download(void *dst, const void *src, size_t bytes) {
  const auto lock = open_memory(all_devices);
  races::by_operation(src, bytes, races::Kind::read);
  memcpy(dst, src, bytes);
}

void upload(void *dst, const void *src, size_t bytes) {
  const auto lock = open_memory(all_devices);
  races::by_operation(dst, bytes, races::Kind::write);
  memcpy(dst, src, bytes);
}

void release_memory(int device) {
  std::scoped_lock lock(machine, books);
  for (auto entry = allocations.begin(); entry != allocations.end();) {
    entry = entry->second.device == device ? discard(entry) : std::next(entry);
  }
  mprotect(bottom_of(device), tops[device] - bottoms[device], PROT_NONE);
  // An idle device's addresses are used again, so that one process can fill many GPUs in turn.
  if (is_idle()) tops[device] = bottoms[device];
  bottoms[device] = tops[device];
}

}  // namespace emulated

CUresult cuMemGetInfo(size_t *free, size_t *total) {
  REQUIRE_CONTEXT(device);
  std::lock_guard lock(books);
  *total = capacity();
  *free = *total - held[device];
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  REQUIRE_CONTEXT(device);
  REQUIRE(bytes > 0, CUDA_ERROR_INVALID_VALUE);
  trace("allocate", "device");
  *address = reinterpret_cast<CUdeviceptr>(allocate(bytes, device, false));
  return *address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
  REQUIRE_CONTEXT(device);
  REQUIRE(bytes > 0 && flags == (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP), CUDA_ERROR_INVALID_VALUE);
  trace("allocate", "pinned");
  *address = allocate(bytes, device, true);
  return *address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFree(CUdeviceptr address) { return free_memory(pointer(address), false, false); }

CUresult cuMemFreeHost(void *address) { return free_memory(address, true, false); }

CUresult cuMemHostRegister(void *address, size_t bytes, unsigned flags) {
  REQUIRE_CONTEXT(device);
  REQUIRE(bytes > 0 && flags == (CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP), CUDA_ERROR_INVALID_VALUE);
  trace("allocate", "registered");
  std::lock_guard lock(books);
  const char *first = static_cast<const char *>(address);
  if (auto last = allocations.lower_bound(first + bytes); last != allocations.begin()) {
    --last;
    REQUIRE(last->first + last->second.bytes <= first, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  }
  allocations[first] = {bytes, device, true, true};
  return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *address) { return free_memory(address, true, true); }

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
  REQUIRE_CONTEXT(device);
  Allocation allocation;
  REQUIRE(attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE && find(pointer(address), 1, &allocation), CUDA_ERROR_INVALID_VALUE);
  *static_cast<unsigned *>(value) = allocation.pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  return CUDA_SUCCESS;
}

// The driver would also take pageable memory, but wait for the copy; the device contract forbids it.
CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream stream) {
  REQUIRE_STREAM(stream);
  Allocation to, from;
  REQUIRE(find(pointer(dst), bytes, &to), CUDA_ERROR_INVALID_VALUE);
  REQUIRE(find(pointer(src), bytes, &from), CUDA_ERROR_INVALID_VALUE);
  const auto run = [=] {
    races::by_operation(pointer(src), bytes, races::Kind::read);
    races::by_operation(pointer(dst), bytes, races::Kind::write);
    memcpy(pointer(dst), pointer(src), bytes);
  };
  give(stream, {CU_GRAPH_NODE_TYPE_MEMCPY, "copy", "", peers_of(device) | owner(to) | owner(from), run});
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr dst, unsigned char value, size_t bytes, CUstream stream) {
  REQUIRE_STREAM(stream);
  REQUIRE(reachable(device, pointer(dst), bytes), CUDA_ERROR_INVALID_VALUE);
  const auto run = [=] {
    races::by_operation(pointer(dst), bytes, races::Kind::write);
    memset(pointer(dst), value, bytes);
  };
  give(stream, {CU_GRAPH_NODE_TYPE_MEMSET, "fill", "", peers_of(device), run});
  return CUDA_SUCCESS;
}
