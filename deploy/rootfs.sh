#!/bin/sh
# rootfs.sh DIST ROOT assembles the image's whole file system in the new folder ROOT: the host, its
# shared libraries, the bundle with its compiled code, and trusted certificates. There is no shell.
set -eu
dist=${1:?usage: rootfs.sh DIST ROOT}
root=${2:?usage: rootfs.sh DIST ROOT}
share=$root/usr/share/pintle
umask 022

mkdir "$root"
install -D -m 755 "$dist/pintle" "$root/usr/bin/pintle"
for library in $(ldd "$dist/pintle" | grep -o '/[^ ]*'); do
  install -D -m 755 "$library" "$root$library"
done
install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/ca-certificates.crt"
echo 'pintle:x:65532:65532::/:/sbin/nologin' >"$root/etc/passwd"
echo 'pintle:x:65532:' >"$root/etc/group"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
mkdir -p "$root/var/cache/pintle"

# Only what has a Plugin file ships.
for file in "$dist"/plugins/*.yaml; do
  install -D -m 644 -t "$share/plugins" "$file" "${file%.yaml}.wasm"
done
"$dist/pintle" compile --cache-dir "$share/compiled" "$share"/plugins/*.wasm
