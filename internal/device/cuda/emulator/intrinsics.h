// What nvcc gives a kernel, for a host compiler. The Makefile includes this before each kernel source.
#pragma once

#include <vector_functions.h>

#include <cmath>
#include <cstring>
#include <initializer_list>
#include <type_traits>

#include "races.h"
#include "threads.h"

#undef __forceinline__
#define __forceinline__ inline

#define KERNEL(name, Arguments, max_threads, min_blocks)                                                         \
  static void name(const Arguments &a);                                                                          \
  static const bool name##_is_registered = emulated::register_kernel(                                            \
      {#name, [](const void *a) { name(*static_cast<const Arguments *>(a)); }, sizeof(Arguments), max_threads}); \
  static void name(const Arguments &a)

#define SHARED(type, name, count)     \
  static char name##_declaration = 0; \
  type *const name = static_cast<type *>(emulated::shared_memory(&name##_declaration, (count) * sizeof(type)))

#define READ_STALE(place) emulated::read_stale(&(place))
#define WRITE_SAME(place, value) emulated::write_same(&(place), value)

using emulated::expect_mapped;
using std::signbit;

inline void prefetch(const void *) {}

namespace emulated {

template <class To, class From>
To bits_as(From from) {
  To to{};
  memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

// A lane that did not take part gives NaN.
template <class T>
T shuffle(unsigned mask, T value, int lane) {
  const Meeting &meeting = meet(mask, shuffling, bits_as<uint64_t>(value));
  return bits_as<T>(meeting.present >> lane & 1 ? meeting.values[lane] : ~uint64_t(0));
}

inline unsigned lanes_with(const Meeting &meeting, uint64_t value) {
  unsigned lanes = 0;
  for (int lane = 0; lane < 32; lane++) lanes |= unsigned(meeting.present >> lane & 1 && meeting.values[lane] == value) << lane;
  return lanes;
}

template <class T>
using Same = std::common_type_t<T>;

// These tell the race checker of their access themselves, as one that other threads may make at the same time.
#define RELAXED [[gnu::noinline, gnu::no_sanitize_thread]]

template <class T>
RELAXED T read_stale(const T *address) {
  if (races::enabled) races::by_thread(address, sizeof(T), races::Kind::relaxed_read, __builtin_return_address(0));
  return *address;
}

template <class T>
RELAXED void write_same(T *address, Same<T> value) {
  const auto kind = *address == value ? races::Kind::relaxed_write : races::Kind::disagreeing_write;
  if (races::enabled) races::by_thread(address, sizeof(T), kind, __builtin_return_address(0));
  *address = value;
}

template <class T, class Change>
RELAXED T update(T *address, Change change) {
  static_assert(std::is_integral_v<T>, "atomics on floats would make runs differ");
  if (races::enabled) races::by_thread(address, sizeof(T), races::Kind::relaxed_write, __builtin_return_address(0));
  const T old = *address;
  *address = change(old);
  return old;
}

}  // namespace emulated

inline void __syncthreads() { emulated::sync_block(); }
inline void __syncwarp(unsigned mask = ~0u) { emulated::meet(mask, emulated::synchronising, 0); }
inline void __threadfence() {}

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = 32) {
  return emulated::shuffle(mask, value, emulated::lane_id() / width * width + (source & (width - 1)));
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  const int lane = emulated::lane_id();
  return emulated::shuffle(mask, value, lane % width >= int(delta) ? lane - delta : lane);
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  const int lane = emulated::lane_id();
  return emulated::shuffle(mask, value, lane % width + int(delta) < width ? lane + delta : lane);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits) {
  return emulated::shuffle(mask, value, emulated::lane_id() ^ bits);
}

inline unsigned __ballot_sync(unsigned mask, int vote) {
  return emulated::lanes_with(emulated::meet(mask, emulated::voting, vote != 0), 1);
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

template <class T>
unsigned __match_any_sync(unsigned mask, T value) {
  const auto bits = emulated::bits_as<uint64_t>(value);
  return emulated::lanes_with(emulated::meet(mask, emulated::matching, bits), bits);
}

template <class T> T min(T a, emulated::Same<T> b) { return b < a ? b : a; }
template <class T> T max(T a, emulated::Same<T> b) { return a < b ? b : a; }

#define ATOMIC(name, result) \
  template <class T> T name(T *address, emulated::Same<T> value) { return emulated::update(address, [=](T old) { return result; }); }

ATOMIC(atomicExch, value)
ATOMIC(atomicAdd, old + value)
ATOMIC(atomicSub, old - value)
ATOMIC(atomicOr, old | value)
ATOMIC(atomicMin, min(old, value))
ATOMIC(atomicMax, max(old, value))

template <class T>
T atomicCAS(T *address, emulated::Same<T> expected, emulated::Same<T> value) {
  return emulated::update(address, [=](T old) { return old == expected ? value : old; });
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  const uint64_t bytes = uint64_t(high) << 32 | low;
  unsigned picked = 0;
  for (int i = 0; i < 4; i++) picked |= (bytes >> 8 * (selectors >> 4 * i & 7) & 0xFF) << 8 * i;
  return picked;
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return __uint128_t(a) * b >> 64; }
inline float __uint_as_float(unsigned x) { return emulated::bits_as<float>(x); }
inline unsigned __float_as_uint(float x) { return emulated::bits_as<unsigned>(x); }
