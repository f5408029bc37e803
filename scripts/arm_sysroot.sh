#!/usr/bin/env bash
# Unpacks Debian's arm64 builds of stoker's libraries into build/arm-sysroot. It changes nothing
# outside build/.
set -euo pipefail
cd "$(dirname "$0")/.."
sysroot=$PWD/build/arm-sysroot
state=$PWD/build/arm-apt
# FFmpeg would bring hundreds of packages, and the module that calls it has no code for one CPU.
mapfile -t packages < <(grep -e '-dev$' requirements/build.apt | grep -v 'python\|^libav')
if [ "$(cat "$sysroot/packages" 2>/dev/null)" = "${packages[*]}" ]; then exit 0; fi

echo "Unpacking for arm64 into $sysroot: ${packages[*]}"
mkdir -p "$state/lists/partial" "$state/archives/partial" "$sysroot"
: >"$state/status"
options=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
  -o Dir::State::Lists="$state/lists" -o Dir::State::status="$state/status" -o Dir::Cache="$state"
  -o APT::Sandbox::User="$(id -un)")
apt-get "${options[@]}" update
apt-get "${options[@]}" install -y --download-only --no-install-recommends "${packages[@]}"
for package in "$state"/archives/*.deb; do dpkg -x "$package" "$sysroot"; done

# Absolute links would lead out to this machine's own libraries.
find "$sysroot" -type l -lname '/*' | while read -r link; do
  ln -sfnr "$sysroot$(readlink "$link")" "$link"
done
echo "${packages[*]}" >"$sysroot/packages"
