// The parts that run on any processor: feature detection, memory, and packing weights into panels.
#ifdef _WIN32
#include <windows.h>
#else
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#endif
#ifdef __linux__
#include <sys/syscall.h>
#endif

#include "common.h"

#if defined(__x86_64__)
#include <cpuid.h>
INLINE int has(unsigned flags, unsigned wanted) { return (flags & wanted) == wanted; }

// Linux wants each process to ask.
INLINE int may_use_tiles(void) {
#ifdef __linux__
  enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
  return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
#else
  return 0;
#endif
}

#elif defined(__APPLE__)
#include <sys/sysctl.h>
#else
#include <sys/auxv.h>
#endif

enum { HUGE_PAGE = 2 << 20 };

// How many of this machine's instruction sets, counted from the oldest, the processor has.
EXPORT word adder_level(void) {
#if defined(__x86_64__)
  // Not every compiler's run-time library has __builtin_cpu_supports.
  enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6, SAVES_TILES = 3 << 17 };
  enum { AMX_BF16 = 1 << 22, AMX_TILE = 1 << 24 };
  unsigned a, b, c, d, saved;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has(c, bit_OSXSAVE | bit_FMA | bit_F16C)) return 0;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (!has(saved, SAVES_YMM) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has(b, bit_AVX2))
    return 0;
  if (!has(saved, SAVES_ZMM) || !has(c, bit_AVX512VNNI) ||
      !has(b, bit_AVX512F | bit_AVX512BW | bit_AVX512VL | bit_AVX512DQ))
    return 1;
  int has_tiles = has(d, AMX_BF16 | AMX_TILE) && has(saved, SAVES_TILES);
  if (!has(c, bit_AVX512VBMI)) return 2;
  __get_cpuid_count(7, 1, &a, &b, &c, &d);
  return !(a >> 5 & 1) ? 2 : has_tiles && may_use_tiles() ? 4 : 3;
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
#if defined(__SANITIZE_ADDRESS__)
// AddressSanitizer knows the bounds only of what the C library allocates.
EXPORT void* adder_allocate(word bytes) {
  void* memory;
  return posix_memalign(&memory, 64, bytes) ? NULL : memset(memory, 0, bytes);
}

EXPORT void adder_free(void* memory, word bytes) { (void)bytes, free(memory); }
#elif defined(_WIN32)
EXPORT void* adder_allocate(word bytes) {
  return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

EXPORT void adder_free(void* memory, word bytes) {
  (void)bytes;
  VirtualFree(memory, 0, MEM_RELEASE);
}
#else
EXPORT void* adder_allocate(word bytes) {
  void* memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (memory == MAP_FAILED) return NULL;
#ifdef MADV_HUGEPAGE
  if (bytes >= HUGE_PAGE) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

EXPORT void adder_free(void* memory, word bytes) { munmap(memory, bytes); }
#endif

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
