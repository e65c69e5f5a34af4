#!/bin/sh
# Builds a Maven repository and this system's archive into dist/, or the folder given.
# It works on a copy, so that a release holds nothing from an earlier build.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${1:-$root/dist}"
dist=$(cd "${1:-$root/dist}" && pwd)

if [ -n "${ZIG:-}" ]; then zig=$ZIG; elif command -v zig >/dev/null; then zig=zig; else zig="python3 -m ziglang"; fi
if ! $zig version >/dev/null 2>&1; then
  echo "adder: Packaging needs Zig, to compile the kernels of every system. Run: pip install ziglang==0.15.2" >&2
  exit 1
fi
case $(uname -s) in Linux) system=linux ;; Darwin) system=macos ;; *) system=windows ;; esac
case $(uname -m) in aarch64 | arm64) machine=arm64 ;; *) machine=x64 ;; esac
version=$(sed -n 's|^  <version>\(.*\)</version>.*|\1|p' "$root/pom.xml")
name=adder-$version-$system-$machine

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
(cd "$root" && tar -c --exclude=target -f - pom.xml .mvn adder-* examples) | tar -x -C "$work" -f -
cd "$work"

echo "Compiling the kernels..." >&2
# An old glibc is named, so that the library loads on any Linux that Java 25 does.
for target in x86_64-linux-gnu.2.17 aarch64-linux-gnu.2.17 aarch64-macos x86_64-windows-gnu; do
  ADDER_TARGET=$target CFLAGS="-g0 -s" CC="$zig cc -target $target" sh adder-core/src/main/c/build.sh adder-core/target/classes/dev/adder/backend/cpu
done

echo "Building the Maven artifacts..." >&2
mvn --batch-mode --quiet -Dstyle.color=never deploy -Prelease -Dmaven.test.skip=true -DaltDeploymentRepository=dist::file:maven

echo "Building the archive..." >&2
mkdir -p "$name/app" "$name/bin"
cp -R adder-cli/target/adder.jar adder-cli/target/lib "$root/packaging/launch.sh" "$root/packaging/jvm.options" "$name/app"
cp -R "$root/LICENSE" "$root/README.md" "$root/docs" "$name"
cp "$root"/packaging/bin/* "$name/bin"
[ $system = windows ] || rm "$name/bin/adder.cmd"
# An archive is for one system, so it leaves out LWJGL's libraries for the others.
for natives in "$name"/app/lib/lwjgl-*-natives-*.jar; do
  case $natives in *"-natives-$system-$machine.jar") ;; *"-natives-$system.jar") [ $machine = x64 ] || rm "$natives" ;; *) rm "$natives" ;; esac
done
# The scene's viewer reads three files of three.js, whose jar has 13 MB.
three=$(echo "$work/$name"/app/lib/three-*.jar)
mkdir three
(cd three && "$JAVA_HOME/bin/jar" -tf "$three" | tr -d '\r' | grep -E '/(three\.(core|module)\.min\.js|OrbitControls\.js|[0-9.]+/LICENSE)$' |
  xargs "$JAVA_HOME/bin/jar" -xf "$three" && "$JAVA_HOME/bin/jar" -cMf "$three" .)
# Adder opens no window.
"$JAVA_HOME/bin/jlink" --output "$name/runtime" --no-header-files --no-man-pages --strip-java-debug-attributes \
  --exclude-files '**/libsplashscreen.so,**/libawt_xawt.so,**/libjawt.so,**/libfontmanager.so' \
  --add-modules java.desktop,java.naming,java.net.http,java.sql,jdk.incubator.vector,jdk.management,jdk.unsupported 2>jlink.log ||
  { cat jlink.log >&2 && exit 1; }
sh "$root/packaging/rehearse.sh" "$work/$name/runtime/bin/java" "$work/$name/app"

# Tar keeps the jars' times exactly, and Java drops the record of a start if they change.
tar -c -f - "$name" | gzip -9 >"$dist/$name.tar.gz.part"
mv "$dist/$name.tar.gz.part" "$dist/$name.tar.gz"
rm -rf "$dist/maven"
mv maven "$dist/maven"
ls -d "$dist/$name.tar.gz" "$dist/maven"
