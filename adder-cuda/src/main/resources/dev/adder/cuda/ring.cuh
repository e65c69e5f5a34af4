// The ring of shared memory that weights flow through. Weights do not depend on activations, so
// producer warps keep loading the next steps' packets while the working warps wait for each other.
// Packets are numbered in program order: number n takes slot n % SLOTS and goes to warp n % WARPS.
#pragma once
#include "barriers.cuh"

// A wait on a parity is only sound once the slot's previous packet is known to have arrived.
static_assert(SLOTS % PRODUCERS == 0 && WARPS % PRODUCERS == 0 &&
                  (SLOTS % WARPS == 0 || IN_FLIGHT <= SLOTS - WARPS),
              "no warp can be a lap ahead");

extern __shared__ __align__(128) uint8_t ring[];
__shared__ uint64_t slot_full[SLOTS], slot_empty[SLOTS];

INLINE void start_ring() {
  for (int slot = threadIdx.x; slot < SLOTS; slot += blockDim.x) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(slot_full + slot)),
                 "n"(BULK_COPIES ? 1 : 32));
    asm volatile("mbarrier.init.shared.b64 [%0], 32;" ::"r"(shared_address(slot_empty + slot)));
  }
#if BULK_COPIES
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

// One of TEAM warps that take turns at the packets.
template <int TEAM>
struct Turns {
  int slot, skip;
  uint32_t lap = 0;

  INLINE explicit Turns(int member) : slot(member), skip(member) {}

  // Calls back for this warp's share of the next `count` packets.
  template <class Visit>
  INLINE void share(int count, Visit visit) {
    // A layer's code barely fits the instruction cache, so only a lone row's producers may unroll.
#pragma unroll(TEAM == PRODUCERS && ROWS == 1 ? 2 : 1)
    for (; skip < count; skip += TEAM) {
      visit(skip);
      slot += TEAM;
      if (slot >= SLOTS) slot -= SLOTS, lap++;
    }
    skip -= count;
  }
};

struct Consumer : Turns<WARPS> {
  using Turns::Turns;

  INLINE const uint8_t* acquire() const {
    await_parity(slot_full + slot, lap & 1);
    return ring + slot * SLOT_BYTES;
  }

  INLINE void release() const {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(slot_empty + slot))
                 : "memory");
  }
};

struct Producer : Turns<PRODUCERS> {
  using Turns::Turns;

  INLINE void load(const uint8_t* from, int bytes) const {
    if (lap > 0) await_parity(slot_empty + slot, (lap - 1) & 1);
    // Only a few copies are in flight, or the exchange between blocks would queue behind them.
    if constexpr (IN_FLIGHT < SLOTS) {
      if (slot >= IN_FLIGHT)
        await_parity(slot_full + slot - IN_FLIGHT, lap & 1);
      else if (lap > 0)
        await_parity(slot_full + slot - IN_FLIGHT + SLOTS, (lap - 1) & 1);
    }
    uint8_t* to = ring + slot * SLOT_BYTES;
    uint32_t full = shared_address(slot_full + slot);
#if BULK_COPIES
    if (lane_id() == 0) {
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(full), "r"(bytes)
                   : "memory");
      // Weights are read once, and should not push activations out of the L2 cache.

      asm volatile("cp.async.bulk." OWN_SHARED
                   ".global.mbarrier::complete_tx::bytes.L2::cache_hint [%0], "
                   "[%1], %2, [%3], %4;" ::"r"(shared_address(to)),
                   "l"(from), "r"(bytes), "r"(full), "l"(EVICT_FIRST)
                   : "memory");
    }
    __syncwarp();
#else
    for (int at = 16 * lane_id(); at < bytes; at += 512) copy_async(to + at, from + at);
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(full) : "memory");
#endif
  }
};
