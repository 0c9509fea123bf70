#!/bin/sh
# Unpacks packages of a Debian suite into FOLDER, without what they depend on, and notes their
# versions in FOLDER/versions.
# usage: fetch-packages.sh SUITE FOLDER PACKAGE...
set -eu
suite=$1
folder=$2
shift 2
. "$(dirname "$0")/use-suite.sh"
apt-get -c apt.conf -qq download "$@"
for package in *.deb; do
    dpkg -x "$package" "$folder"
    dpkg-deb --show "$package"
done >"$folder/versions"
