#!/bin/sh
# fetch-arm64.sh FOLDER PACKAGE...
# Unpacks Debian's arm64 packages for the tests, and installs nothing:
#   FOLDER/root        the packages of Debian 12 that are named, with all that they depend on
#   FOLDER/kernel-4k   a kernel `image`, and the modules that give it a disk
#   FOLDER/kernel-16k  the same with pages of 16 KiB, which only Debian 13 has
set -eu
top=$1
shift
work=$top/download
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' | sed 1q)

# Has apt see one suite, for arm64, with nothing installed.
use_suite() {
    rm -rf "$work"
    mkdir -p "$work/state/lists/partial" "$work/cache/archives/partial"
    touch "$work/state/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" \
        >"$work/sources.list"
    cat >"$work/apt.conf" <<END
APT::Architecture "arm64";
APT::Architectures { "arm64"; };
APT::Sandbox::User "$(id -un)";
Dir::Cache "$work/cache";
Dir::State "$work/state";
Dir::State::status "$work/state/status";
Dir::Etc::SourceList "$work/sources.list";
Dir::Etc::SourceParts "-";
END
    apt-get -c "$work/apt.conf" -qq update
}

fetch_kernel() {
    package=$(apt-cache -c "$work/apt.conf" depends "$2" | sed -n 's/.*Depends: \(linux-image\)/\1/p')
    (cd "$work" && apt-get -c apt.conf -qq download "$package")
    mkdir -p "$work/kernel" "$top/$1"
    dpkg-deb --fsys-tarfile "$work"/linux-image*.deb |
        tar x -C "$work/kernel" --wildcards '*/vmlinuz-*' '*/virtio*.ko*'
    find "$work/kernel" -type f -name 'vmlinuz-*' -exec mv {} "$top/$1/image" \;
    for module in virtio virtio_ring virtio_mmio virtio_blk; do
        find "$work/kernel" -name "$module.ko*" -exec mv {} "$top/$1" \;
    done
    find "$top/$1" -name '*.xz' -exec unxz {} +
}

use_suite bookworm
apt-get -c "$work/apt.conf" -qq install -y --download-only --no-install-recommends "$@"
for package in "$work"/cache/archives/*.deb; do dpkg -x "$package" "$top/root"; done
# A link that starts from the top would lead to this machine's files.
find "$top/root" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$top/root$(readlink "$link")" "$link"
done
# So would the C library's linker scripts. The cross compiler has its own.
rm -f "$top"/root/usr/lib/aarch64-linux-gnu/lib[cm].so "$top"/root/usr/lib/aarch64-linux-gnu/lib[cm].a
# Boost's headers are this machine's, so its libraries come without the links that the linker wants.
for library in "$top"/root/usr/lib/aarch64-linux-gnu/libboost_*.so.*; do
    ln -sfr "$library" "${library%%.so.*}.so"
done
fetch_kernel kernel-4k linux-image-cloud-arm64
use_suite trixie
fetch_kernel kernel-16k linux-image-arm64-16k
rm -rf "$work"
