#!/bin/sh
# Runs the CPU's tests on kernels built with AddressSanitizer. It needs gcc, and a JDK 25 in JAVA_HOME.
set -eu
core=$(cd "$(dirname "$0")/../../.." && pwd)
forget() { rm -f "$core"/target/classes/dev/adder/backend/cpu/libadder-*; }
forget
trap forget EXIT
CC=gcc CFLAGS="-fsanitize=address -g1 -O1" mvn --quiet --file "$core" test-compile
# The JVM handles its own faults, and frees little at its exit.
LD_PRELOAD=$(gcc -print-file-name=libasan.so) ASAN_OPTIONS=handle_segv=0:detect_leaks=0:allocator_may_return_null=1 \
  mvn --batch-mode --file "$core" surefire:test -Dadder.slabBytes=0 -Dtest='CpuBackendTest,CpuViewsTest,ExpertsTest'
