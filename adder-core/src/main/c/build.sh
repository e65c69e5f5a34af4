#!/bin/sh
# Builds the CPU kernels into one library, OUT/libadder-SYSTEM-MACHINE.so, with one copy of
# kernels.c for each instruction set. Windows gets a .dll. CC may name a cross compiler; with ADDER_TARGET
# set to its triple, it is not probed, and must build every instruction set.
set -eu
source=$(cd "$(dirname "$0")" && pwd)
out=$1
cc=${CC:-cc}
target=${ADDER_TARGET:-}
if [ -z "$target" ] && ! { target=$($cc -dumpmachine) && echo '#include <string.h>' | $cc -E -; } >/dev/null 2>&1; then
  echo "No C compiler ($cc): Adder will run on the Java Vector API, which is slower." >&2
  exit 0
fi
case $target in *darwin* | *macos*) system=macos ;; *linux*) system=linux ;; *windows* | *mingw*) system=windows ;; *) system= ;; esac
case $target in x86_64*) machine=x64 ;; aarch64* | arm64*) machine=arm64 ;; *) machine= ;; esac
if [ -z "$system" ] || [ -z "$machine" ]; then
  echo "No native kernels for $target: Adder will run on the Java Vector API." >&2
  exit 0
fi
suffix=so
[ $system != windows ] || suffix=dll
library=$out/libadder-$system-$machine.$suffix
if [ -f "$library" ] && [ -z "$(find "$source" -type f -newer "$library")" ]; then exit 0; fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Contraction is off so that the one-row and many-row kernels round alike.
flags="-std=gnu11 -O2 -fPIC -fvisibility=hidden -ffp-contract=off -fno-math-errno -fno-strict-aliasing -Wall -Wextra ${CFLAGS:-}"
jobs=
variant() {
  name=$1
  shift
  # An older compiler may lack a newer instruction set; the library then goes without it.
  if [ -n "${ADDER_TARGET:-}" ] || echo 'int x;' | $cc "$@" -x c -c - -o "$work/probe" 2>/dev/null; then
    $cc $flags "$@" -DISA="$name" -c "$source/kernels.c" -o "$work/$name.o" &
    jobs="$jobs $!"
  fi
}
if [ $machine = x64 ]; then
  avx512="-mavx512f -mavx512bw -mavx512vl -mavx512dq -mavx512vnni -mfma -mf16c"
  # Zig has its own way to name instruction sets.
  case $cc in *zig*) avx512="$avx512 -mevex512" ;; esac
  variant avx2 -mavx2 -mfma -mf16c
  variant avx512 $avx512
  variant avx512bf16 $avx512 -mavx512vbmi -mavx512bf16
  [ $system != linux ] || variant amx $avx512 -mavx512vbmi -mavx512bf16 -mamx-tile -mamx-bf16
else
  base=-march=armv8.2-a
  case $system/$cc in macos/*zig*) base=-mcpu=apple_m1 ;; *zig*) base=-mcpu=generic+v8_2a ;; esac
  variant neon $base+dotprod
  variant i8mm $base+dotprod+i8mm
fi
for job in $jobs; do wait "$job"; done
mkdir -p "$out"
$cc $flags -shared "$source/host.c" "$work"/*.o -o "$work/adder.$suffix"
cp "$work/adder.$suffix" "$library.tmp"
mv "$library.tmp" "$library"
