// How blocks synchronise. A value is its own signal: its two lowest bits count the writes to its
// place, and a reader polls until they show the count that it expects. So a grid-wide barrier and
// the read after it are one trip to the L2 cache. This is safe because a block that reads in a
// step also writes in it, and none gets past the end of a layer's block without all the others.
// Channels.java works out from that when a place may be written again.
#pragma once
#include "draw.cuh"
#include "ring.cuh"

constexpr int THREADS = 32 * WARPS, MARKS = 4;

struct Row {
  ROW_FIELDS;
};

struct Launch {
  LAUNCH_FIELDS;
  Row rows[ROWS];
};

__shared__ Launch launch;

struct Channel {
  uint32_t* at;
  uint32_t tag;

  INLINE void publish(int index, float value) const {
    asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(at + index),
                 "r"((__float_as_uint(value) & ~3u) | tag));
  }

  INLINE void publish(int index, const float4& v) const {
    auto tagged = [&](float value) { return (__float_as_uint(value) & ~3u) | tag; };
    asm volatile("st.relaxed.gpu.global.v4.u32 [%0], {%1,%2,%3,%4};" ::"l"(at + index),
                 "r"(tagged(v.x)), "r"(tagged(v.y)), "r"(tagged(v.z)), "r"(tagged(v.w)));
  }

  INLINE void peek(int index, uint32_t& bits) const {
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(bits) : "l"(at + index));
  }

  INLINE void peek(int index, uint2& bits) const {
    asm volatile("ld.relaxed.gpu.global.v2.u32 {%0,%1}, [%2];"
                 : "=r"(bits.x), "=r"(bits.y)
                 : "l"(at + index));
  }

  INLINE void peek(int index, uint4& bits) const {
    asm volatile("ld.relaxed.gpu.global.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
                 : "l"(at + index));
  }

  INLINE bool fresh(uint32_t bits) const { return (bits & 3) == tag; }
  INLINE bool fresh(const uint4& bits) const {
    return (((bits.x ^ tag) | (bits.y ^ tag) | (bits.z ^ tag) | (bits.w ^ tag)) & 3) == 0;
  }
};

INLINE float value_of(uint32_t bits) { return __uint_as_float(bits & ~3u); }
INLINE float4 value_of(const uint4& bits) {
  return {value_of(bits.x), value_of(bits.y), value_of(bits.z), value_of(bits.w)};
}

// A phase's words, in shared memory; PhaseWords.java names them.
struct Phase {
  uint32_t address;

  INLINE uint32_t word(int i) const {
    return ((const uint32_t*)__cvta_shared_to_generic(address))[i];
  }
  INLINE float number(int i) const { return __uint_as_float(word(i)); }
  INLINE const uint8_t* weights(int i) const { return launch.arena + (uint64_t)word(i) * 256; }
  INLINE const float* vector(int i) const { return (const float*)weights(i); }

  // The word holds the place, its writes in a launch, and which of those this is.
  INLINE Channel channel(int i) const {
    uint32_t packed = word(i);
    return {launch.exchange + (packed >> 4), (launch.epoch * (packed >> 2) + packed) & 3};
  }
};

// A phase that reads no matrix.
struct NoWeights {
  static INLINE void load(Producer&, const Phase&) {}
};

// One thread of the warps that compute.
struct Worker {
  int warp;
  Consumer packets;
  int aborted = false, phase = 0;

  INLINE explicit Worker(int number) : warp(number), packets(number) {}

  static INLINE uint8_t* scratch() { return ring + SLOTS * SLOT_BYTES; }
  static INLINE void sync() { asm volatile("bar.sync 1, %0;" ::"n"(THREADS) : "memory"); }

  // Starts to read the words or quads at index(i), where that is not negative.
  template <class Source, class Bits, int COUNT, class Index>
  static INLINE void request(const Source& from, Bits (&bits)[COUNT], Index index) {
    UNROLL for (int i = 0; i < COUNT; i++) {
      bits[i] = {};
      if (index(i) >= 0) from.peek(index(i), bits[i]);
    }
  }

  // Reads them again until they are fresh. The warp leaves together, or its lanes would stay apart.
  // After an abort nothing is waited for, so the kernel runs to its end on stale values.
  template <class Source, class Bits, int COUNT, class Index>
  INLINE void await(const Source& from, Bits (&bits)[COUNT], Index index) {
    ROLLED for (uint32_t polls = 1;; polls++) {
      bool complete = true;
      UNROLL for (int i = 0; i < COUNT; i++) {
        if (index(i) >= 0 && !from.fresh(bits[i])) from.peek(index(i), bits[i]), complete = false;
      }
      if (__all_sync(ALL_LANES, complete || aborted)) break;
      if (polls % 1024 == 0) aborted = launch.host[0];
    }
  }

  template <class Source, class Bits, int COUNT, class Index>
  INLINE void receive(const Source& from, Bits (&bits)[COUNT], Index index) {
    request(from, bits, index);
    await(from, bits, index);
  }

  // Receives one value for each lane, or zero for a negative index.
  INLINE float take(const Channel& from, int index) {
    uint32_t bits[1];
    receive(from, bits, [&](int) { return index; });
    return value_of(bits[0]);
  }

  // Notes when this block got to one point of this phase.
  INLINE void mark(int point) const {
    if (!PROFILED || thread_id() != 0) return;
    uint32_t now;
    asm volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(now));
    launch.stamps[(phase * MARKS + point) * GRID + block_id()] = now;
  }
};

// Where a block's even share of some items starts.
INLINE int share_start(int block, int items) { return (uint32_t)block * items / GRID; }
