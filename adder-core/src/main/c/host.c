// The parts that run on any processor: feature detection, memory, and packing weights into panels.
#include <sys/mman.h>

#include "common.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#else
#include <sys/auxv.h>
#endif

enum { HUGE_PAGE = 2 << 20 };

// How many of this machine's instruction sets, counted from the oldest, the processor has.
EXPORT word adder_level(void) {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
  if (!__builtin_cpu_supports("avx512vnni") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512vl") || !__builtin_cpu_supports("avx512dq"))
    return 1;
  unsigned a = 0, b, c, d;
  __get_cpuid_count(7, 1, &a, &b, &c, &d);
  return a >> 5 & 1 ? 3 : 2;
#elif defined(__APPLE__)
  int i8mm = 0;
  size_t size = sizeof i8mm;
  sysctlbyname("hw.optional.arm.FEAT_I8MM", &i8mm, &size, NULL, 0);
  return i8mm ? 2 : 1;
#else
  enum { DOT_PRODUCT = 1 << 20, I8MM = 1 << 13 };
  if (!(getauxval(AT_HWCAP) & DOT_PRODUCT)) return 0;
  return getauxval(AT_HWCAP2) & I8MM ? 2 : 1;
#endif
}

// Zeroed memory that costs nothing until touched. Huge pages spare the TLB while weights stream.
EXPORT void* adder_allocate(word bytes) {
  void* memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (memory == MAP_FAILED) return NULL;
#ifdef MADV_HUGEPAGE
  if (bytes >= HUGE_PAGE) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

EXPORT void adder_free(void* memory, word bytes) { munmap(memory, bytes); }

INLINE void pack_unit(uint8_t* to, const uint8_t* from, word rows, word row_bytes, word size) {
  for (word row = 0; row < rows; row++) memcpy(to + row * size, from + row * row_bytes, size);
}

// Fills one zeroed panel; Panels.java describes the layout.
EXPORT void adder_pack(uint8_t* panel, const uint8_t* source, word rows, word row_bytes,
                       word block_bytes, word narrow_start, word narrow_end, word narrow_size) {
  for (word at = 0, in_block = 0; at < row_bytes;) {
    word size = in_block >= narrow_start && in_block < narrow_end ? narrow_size : 4;
    uint8_t* to = panel + at * PANEL;
    if (at + size > row_bytes) {
      for (word row = 0; row < rows; row++)
        memcpy(to + row * size, source + row * row_bytes + at, row_bytes - at);
    } else if (size == 4) {
      pack_unit(to, source + at, rows, row_bytes, 4);
    } else if (size == 2) {
      pack_unit(to, source + at, rows, row_bytes, 2);
    } else {
      pack_unit(to, source + at, rows, row_bytes, 1);
    }
    at += size;
    in_block = in_block + size == block_bytes ? 0 : in_block + size;
  }
}
