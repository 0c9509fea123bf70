#!/bin/sh
# Unpacks the Rust crates that a Debian suite packages into FOLDER/registry, where cargo can build
# from them offline.
# usage: fetch-crates.sh SUITE FOLDER PACKAGE...
set -eu
suite=$1
folder=$2
shift 2
. "$(dirname "$0")/use-suite.sh"
apt-get -c apt.conf --simulate install "$@" | sed -n 's/^Inst \(librust-[^ ]*\).*/\1/p' |
    xargs apt-get -c apt.conf -qq download
for package in librust-*.deb; do dpkg -x "$package" unpacked; done
mv unpacked/usr/share/cargo/registry "$folder/registry"
