#!/bin/sh
# Compiles the kernels to the SPIR-V that is kept beside the sources. Needs slangc and SPIRV-Tools.
#   compile.sh          rewrites it
#   compile.sh check    fails if it is out of date, or if a kernel does not compile to Metal and WGSL
set -eu
cd "$(dirname "$0")"
# A compiler that runs away must not take the machine with it.
# shellcheck disable=SC3045
ulimit -v 4000000 2>/dev/null || true
kept=../resources/dev/adder/vulkan
made=$(mktemp -d)
trap 'rm -rf "$made"' EXIT

# Takes the file's name, whose first word is the source's, the Vulkan version, and options.
kernel() {
  name=$1 vulkan=$2
  shift 2
  profile=spirv_1_6
  [ "$vulkan" != 1.1 ] || profile=spirv_1_3
  slangc "${name%%-*}.slang" -entry main -target spirv -profile $profile -O0 -g0 -warnings-disable 41012 -o "$made/$name.spv" "$@"
  # Without this, NVIDIA's driver keeps cooperative matrices in memory, at a quarter of the speed.
  spirv-opt -O --strip-debug "$made/$name.spv" -o "$made/$name.spv"
  spirv-val --target-env "vulkan$vulkan" "$made/$name.spv"
}

portable="pack stage gate gather few tiled heads attend merge choose read elementwise convolve delta route sort join cells spans shrink expand inject clamp byhead"
for each in $portable; do kernel "$each" 1.1; done
kernel few-wide 1.3 -DTHREADS=256 -DSUBGROUPS
kernel few-dots 1.3 -DTHREADS=256 -DSUBGROUPS -DDOTS
kernel tiled-dots 1.3 -DDOTS
kernel attend-appending 1.3 -DTHREADS=256 -DAPPENDS
for each in attend choose; do kernel "$each-wide" 1.3 -DTHREADS=256; done
for each in cooperative flash; do
  kernel "$each-16" 1.3 -DTILE=16 -DLANES=32
  kernel "$each-16-bf16" 1.3 -DTILE=16 -DLANES=32 -DBF16_TILES
  kernel "$each-8" 1.3 -DTILE=8 -DLANES=8
done

if [ "${1:-}" != check ]; then
  rm -f "$kept"/*.spv
  cp "$made"/*.spv "$kept"
  exit
fi
diff -rq "$made" "$kept" || {
  echo "The SPIR-V is out of date. Run $0." >&2
  exit 1
}
for each in $portable; do
  for target in metal wgsl; do
    slangc "$each.slang" -entry main -target $target -warnings-disable 40100 -o "$made/$each.$target"
  done
done
