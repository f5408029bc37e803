#!/usr/bin/env bash
# Installs the missing system packages of some lists: system_packages.sh LIST...
#
# LIST.apt names them for apt. Without root or sudo, or where apt's Highway is too old, those of
# LIST.conda go into build/conda instead. STOKER_SETUP=conda asks for that outright, and
# STOKER_SETUP=none installs nothing.
set -euo pipefail
cd "$(dirname "$0")/.."
conda_folder=$PWD/build/conda
lists=("$@")
oldest_highway=1.0.3

listed() {
  for list in "${lists[@]}"; do
    if [ -f "$list.$1" ]; then sed 's/#.*//' "$list.$1"; fi
  done | xargs -n1 | sort -u
}

missing_debian_packages() {
  for package in $(listed apt); do
    dpkg-query -W -f='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || echo "$package"
  done
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

can_be_root() {
  [ "$(id -u)" = 0 ] || sudo -n true 2>/dev/null || { [ -t 0 ] && sudo -v 2>/dev/null; }
}

highway_is_recent() {
  local version
  version=$(apt-cache policy libhwy-dev | awk '/Installed:|Candidate:/ && $2 != "(none)" {print $2; exit}')
  dpkg --compare-versions "${version:-0}" ge "$oldest_highway"
}

install_with_apt() {
  command -v apt-get >/dev/null || return 1
  local missing
  mapfile -t missing < <(missing_debian_packages)
  if [ ${#missing[@]} -gt 0 ]; then
    can_be_root || return 1
    as_root apt-get update -qq || echo "Could not refresh apt's lists; trying those it has." >&2
  fi
  highway_is_recent || return 1
  if [ ${#missing[@]} -gt 0 ]; then
    echo "Installing with apt: ${missing[*]}"
    as_root env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null || exit 1
  fi
}

install_with_conda() {
  local missing=() conda action=install
  for package in $(listed conda); do
    compgen -G "$conda_folder/conda-meta/${package%%[<>=]*}-[0-9]*.json" >/dev/null || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  if ! conda=$(type -P micromamba || type -P mamba || type -P conda); then
    cat >&2 <<MESSAGE
stoker needs system packages that it cannot install here. Do one of these and run make again:
  - put micromamba, mamba or conda on PATH (one file, no root needed), or
  - on Debian 12, Ubuntu 24.04 or later: sudo apt-get install $(listed apt | xargs), or
  - install their equivalents yourself and set STOKER_SETUP=none.
MESSAGE
    exit 1
  fi
  [ -d "$conda_folder/conda-meta" ] || action=create
  echo "Installing from conda-forge into $conda_folder: ${missing[*]}"
  "$conda" "$action" -y -q -p "$conda_folder" --override-channels -c conda-forge "${missing[@]}"
}

if [ "${STOKER_SETUP:-}" = none ]; then
  exit 0
elif [ "${STOKER_SETUP:-}" = conda ] || [ -d "$conda_folder/conda-meta" ] || ! install_with_apt; then
  install_with_conda
fi
