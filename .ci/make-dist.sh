#!/bin/sh
# make-dist.sh FOLDER ARCHIVE
# Packs what `make install-coro` put in FOLDER with every library that coro uses, down to the C
# library and its loader, so that it runs on a host whose own are older, or missing.
set -eu
folder=$1 archive=$2
own=$folder/lib
mkdir -p "$own/gconv" "$own/locale" "$folder/share/licenses"
strip --strip-unneeded -o "$own/coro" "$folder/bin/coro"

path_of() { realpath -s "$(${CC:-cc} -print-file-name="$1")"; }

# coro loads these when it needs them, as the C library does the last.
on_demand="$(path_of libarchive.so.13) $(path_of libdebuginfod.so.1) $(path_of libgcc_s.so.1)"
# shellcheck disable=SC2086 # they are several paths
libraries="$on_demand $(ldd "$own/coro" $on_demand | sed -n 's/.* => \(.*\) (.*/\1/p')"
for library in $libraries; do
    [ -f "$own/$(basename "$library")" ] || cp -L "$library" "$own/"
done
# Their licences, where dpkg can tell.
# shellcheck disable=SC2086
for package in $(realpath $libraries | sed 's|.*/|*/|' | xargs dpkg -S 2>/dev/null | sed 's/:.*//' | sort -u); do
    cp "/usr/share/doc/$package/copyright" "$folder/share/licenses/$package"
done
loader=$(readelf -l "$own/coro" | sed -n 's/.*interpreter: \(.*\)]/\1/p')
cp -L "$loader" "$own/loader"

# For text that is not ASCII, and for lists that were saved as UTF-16.
cp -RL /usr/lib/locale/C.utf8 "$own/locale/"
converters=$(dirname "$(path_of gconv/UTF-16.so)")
cp "$converters/UTF-16.so" "$own/gconv/"
grep -F UTF-16// "$converters/gconv-modules" >"$own/gconv/gconv-modules"

cat >"$folder/bin/coro" <<'END'
#!/bin/sh
# Starts coro on the libraries that came with it.
self=$0
[ ! -L "$self" ] || self=$(readlink -f "$self")
case $self in */*) own=${self%/*}/../lib ;; *) own=../lib ;; esac
# GDB, and the program under it, use the host's C library.
[ "${1:-}" = gdb ] || export LOCPATH="$own/locale" GCONV_PATH="$own/gconv"
exec "$own/loader" --library-path "$own" "$own/coro" "$@"
END
tar -czf "$archive" --owner=0 --group=0 --mode=go+rX,go-w -C "$(dirname "$folder")" "$(basename "$folder")"
echo "$archive"
