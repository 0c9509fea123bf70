#!/bin/sh
# install-packages.sh PACKAGE...
# Installs the Debian packages that are missing. "a|b" is the first of them that this release has.
# On a system without apt, it only lists them.
set -eu
if ! command -v apt-get >/dev/null; then
    echo "This system has no apt, so nothing is installed. These are needed, by Debian's names:"
    printf '  %s\n' "$@" | sed 's/|/ or /g'
    exit 0
fi

# One package may stand in for another, as Debian 12's binutils does for binutils-gold.
# shellcheck disable=SC2016 # dpkg expands these
installed=$(dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' |
    sed -n 's/^installed //p' | tr ', ' '\n\n')

is_installed() {
    echo "$installed" | grep -qxF "$(echo "$1" | tr '|' '\n')"
}

missing=$(for package; do is_installed "$package" || printf '%s\n' "$package"; done | paste -sd,)
[ -n "$missing" ] || exit 0
echo "Installing $missing" | tr , ' '
apt="env DEBIAN_FRONTEND=noninteractive apt-get -qq"
[ "$(id -u)" = 0 ] || apt="sudo $apt"
$apt update
$apt satisfy -y --no-install-recommends "$missing"
