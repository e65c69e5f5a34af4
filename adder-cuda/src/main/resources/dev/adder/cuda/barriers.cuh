// Waiting on a barrier in shared memory.
#pragma once
#include "common.cuh"

#define BULK_COPIES (__CUDA_ARCH__ >= 900 && !PLAIN_COPIES)

// A bulk copy that might go to another block of a cluster takes a slow path on sm_120.
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
#define OWN_SHARED "shared::cta"
#else
#define OWN_SHARED "shared::cluster"
#endif

INLINE void await_parity(const uint64_t* barrier, uint32_t parity) {
  asm volatile(
      "{.reg .pred done;\nAGAIN: mbarrier."
#if BULK_COPIES
      "try_wait"
#else
      "test_wait"
#endif
      ".parity.shared.b64 done, [%0], %1;\n@!done bra AGAIN;}" ::"r"(shared_address(barrier)),
      "r"(parity)
      : "memory");
}
