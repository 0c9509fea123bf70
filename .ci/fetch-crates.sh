#!/bin/sh
# Unpacks the Rust crates that a Debian suite packages into FOLDER/registry, where cargo can build
# from them offline. The suite need not be this system's: apt runs with lists of its own.
# usage: fetch-crates.sh SUITE FOLDER PACKAGE...
set -eu
suite=$1
folder=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/empty" "$folder"
touch "$work/status"

# shellcheck disable=SC2016 # apt expands it
archive=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $archive $suite main" \
    >"$work/sources.list"
cat >"$work/apt.conf" <<END
Dir::Etc::SourceList "$work/sources.list";
Dir::Etc::SourceParts "$work/empty";
Dir::State::Lists "$work/lists";
Dir::State::status "$work/status";
Dir::Cache "$work";
APT::Install-Recommends "false";
APT::Sandbox::User "$(id -un)";
END

cd "$work"
apt-get -c apt.conf -qq update
apt-get -c apt.conf --simulate install "$@" | sed -n 's/^Inst \(librust-[^ ]*\).*/\1/p' |
    xargs apt-get -c apt.conf -qq download
for package in librust-*.deb; do dpkg -x "$package" unpacked; done
mv unpacked/usr/share/cargo/registry "$folder/registry"
