#!/bin/sh
# make-deb.sh FOLDER VERSION OUTPUT_FOLDER
# Packs what `make install` put in FOLDER/debian/coroscope, where dpkg's tools expect it.
set -eu
folder=$1 version=$2 output=$3
tree=debian/coroscope
architecture=$(dpkg --print-architecture)

(
    cd "$folder"
    strip --strip-unneeded $tree/usr/bin/coro
    find $tree/usr/share/man -type f -exec gzip -9n {} +
    mkdir -p $tree/DEBIAN
    # Lets programs built with corolib load the extension into a plain gdb.
    mkdir -p $tree/etc/gdb/gdbinit.d
    echo 'add-auto-load-safe-path /usr/share/coroscope/gdb' >$tree/etc/gdb/gdbinit.d/coroscope.gdb
    echo /etc/gdb/gdbinit.d/coroscope.gdb >$tree/DEBIAN/conffiles
    cat >$tree/DEBIAN/prerm <<END
#!/bin/sh
find /usr/share/coroscope -name __pycache__ -prune -exec rm -rf {} +
END
    chmod 755 $tree/DEBIAN/prerm
    : >debian/control
    libraries=$(dpkg-shlibdeps -O $tree/usr/bin/coro | sed 's/^shlibs:Depends=//')
    # libarchive and libdebuginfod are loaded on demand, so dpkg-shlibdeps cannot see them.
    cat >$tree/DEBIAN/control <<END
Package: coroscope
Version: $version
Architecture: $architecture
Maintainer: The coroscope project
Installed-Size: $(du -sk $tree/usr | cut -f1)
Depends: $libraries, libarchive13, libdebuginfod1
Recommends: gdb
Suggests: libuv1-dev
Section: devel
Priority: optional
Description: backtraces for coroutines, from core files and live processes
 Finds the suspended frames of C++20 coroutines, corolib coroutines and fibers,
 and stitches them with native stacks, in a shell and in GDB. Includes corolib.
END
    chmod -R go+rX,go-w $tree
)
dpkg-deb --root-owner-group --build "$folder/$tree" "$output/coroscope_${version}_$architecture.deb"
