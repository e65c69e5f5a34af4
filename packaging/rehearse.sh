#!/bin/sh
# Records the classes that a start needs, which makes later starts quicker: rehearse.sh JAVA FOLDER-OF-ADDER.JAR
# The record holds no machine code, since another processor may read it, and no profiles, which
# would set the compiler to work while the start needs every core.
set -eu
cd "$2"
trap 'rm -rf rehearsal' EXIT
"$1" -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:-AOTAdapterCaching -XX:-AOTRecordTraining -XX:AOTCacheOutput=adder.aot \
  -cp "$PWD/adder.jar" --enable-native-access=ALL-UNNAMED -Dadder.stdin.terminal=false dev.adder.cli.Rehearsal rehearsal </dev/null >/dev/null 2>&1
