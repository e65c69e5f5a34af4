#!/bin/sh
# Runs the command: launch.sh JAVA FOLDER-OF-ADDER.JAR HAS-KERNELS(yes|no) ARGUMENTS...
set -eu
java=$1 jars=$2 kernels=$3
shift 3

# The incubator module costs start-up time and prints a warning, so it is added only when needed.
mode=-XX:AOTCache=$jars/adder.aot
[ -f "$jars/adder.aot" ] || mode=-Xshare:auto
vector=--add-modules=jdk.incubator.vector
[ "$kernels" = yes ] || mode=$vector
if [ -r /proc/cpuinfo ] && ! grep -Eqw -m 1 'avx2|asimddp' /proc/cpuinfo; then mode=$vector; fi
case "$*" in *cpu:vector*) mode=$vector ;; esac

# In an ASCII locale Java would garble the prompt and file names. One that is not installed is ASCII too.
case $(locale charmap 2>&1) in *ANSI_X3* | *ASCII* | *locale:*) export LC_ALL=C.UTF-8 ;; esac
# Java would take the first file that it opens for a standard input that is closed.
(true 3<&0) 2>/dev/null || exec </dev/null
stdin=false stdout=false stderr=false
[ ! -t 0 ] || stdin=true
[ ! -t 1 ] || stdout=true
[ ! -t 2 ] || stderr=true
heap="-XX:+UseSerialGC -Xms128m"
# Photos are decoded on all cores, which would wait for a lone collector.
[ "${1:-}" != reconstruct ] || heap="-XX:+UseParallelGC -Xms512m"
exec "$java" "@${0%/*}/jvm.options" $heap "$mode" \
  -Dadder.stdin.terminal=$stdin -Dadder.stdout.terminal=$stdout -Dadder.stderr.terminal=$stderr ${JAVA_OPTS:-} \
  -cp "$jars/adder.jar" dev.adder.cli.Main "$@"
