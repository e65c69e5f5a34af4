#!/bin/sh
# Fuzzes one of the parsers in Target.java with Jazzer: fuzz.sh TARGET [SECONDS [JAZZER-OPTIONS...]]
# The target "requests" is the server's, whose libraries come from the packaged command.
# It needs a JDK 25 in JAVA_HOME, and the tests compiled. Findings go in adder-core/target/fuzz/TARGET.
set -eu
core=$(cd "$(dirname "$0")/../../.." && pwd)
target=$1 seconds=${2:-600}
shift $(($# < 2 ? $# : 2))
tools=$core/target/fuzz/tools
if [ ! -d "$tools" ]; then
  mvn --quiet --file "$core" dependency:copy-dependencies dependency:copy \
    -Dartifact=com.code-intelligence:jazzer:0.30.0 -DoutputDirectory="$tools.part"
  mvn --quiet --file "$core" dependency:copy \
    -Dartifact=com.code-intelligence:jazzer-api:0.30.0 -DoutputDirectory="$tools.part"
  mv "$tools.part" "$tools"
fi
classes=$core/target/classes:$core/target/test-classes fuzzer=dev.adder.fuzz.Fuzzer
if [ "$target" = requests ]; then
  classes="$classes:$core/../adder-server/target/test-classes:$core/../adder-cli/target/lib/*"
  fuzzer=dev.adder.server.RequestFuzzer
fi
mkdir -p "$core/target/fuzz/$target/corpus"
cd "$core/target/fuzz/$target"
# Users' patterns are meant to reach the regex compiler.
ADDER_DEBUG=1 ADDER_CACHE=cache exec "$JAVA_HOME/bin/java" -Xmx512m -XX:+UseSerialGC -XX:-OmitStackTraceInFastThrow \
  --enable-native-access=ALL-UNNAMED --add-modules jdk.incubator.vector -Dadder.root="$core/.." \
  -cp "$tools/*:$classes" com.code_intelligence.jazzer.Jazzer \
  --target_class="$fuzzer" --target_args="$target ." --instrumentation_includes='dev.adder.**' \
  --disabled_hooks=com.code_intelligence.jazzer.sanitizers.RegexInjection \
  --keep_going=20 -max_total_time="$seconds" -timeout=10 -rss_limit_mb=3000 "$@" corpus
