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

is_installed() {
    # shellcheck disable=SC2016,SC2046 # dpkg expands the one; the other is several names
    dpkg-query -W -f '${db:Status-Status}\n' $(echo "$1" | tr '|' ' ') 2>/dev/null | grep -qx installed
}

missing=$(for package; do is_installed "$package" || printf '%s\n' "$package"; done | paste -sd,)
[ -n "$missing" ] || exit 0
echo "Installing $missing" | tr , ' '
apt="env DEBIAN_FRONTEND=noninteractive apt-get -qq"
[ "$(id -u)" = 0 ] || apt="sudo $apt"
$apt update
$apt satisfy -y --no-install-recommends "$missing"
