#!/bin/sh
# seal.sh BUSYBOX ADDRESS COMMAND… is the first process of new namespaces. It leaves TMPDIR as the
# only writable part of the root file system, gives the node its address, and runs COMMAND.
set -eu
[ $$ = 1 ] || { echo 'seal.sh must not run outside new namespaces' >&2; exit 1; }
busybox=$1
address=$2
shift 2

# The kubelet and containerd keep files at fixed paths.
mount --bind "$TMPDIR" "$TMPDIR"
for path in /var/lib /var/log; do
  mkdir -p "$TMPDIR$path"
  mount --bind "$TMPDIR$path" "$path"
done
mount -t tmpfs tmpfs /run

# Of the kernel's settings, only those under net belong to a namespace.
mount --bind /proc/sys/net /proc/sys/net
mount --rbind /proc/sys /proc/sys
for path in / /sys /proc/sys $(findmnt --raw --noheadings --types cgroup,cgroup2 --output TARGET); do
  mount -o remount,bind,ro "$path"
done
mount --make-rshared /

# There is no default route. Traffic between a Pod and a Service crosses the bridge, and must pass
# kube-proxy's rules there.
"$busybox" hostname node
"$busybox" ip link set lo up
"$busybox" ip link add pods type bridge
"$busybox" ip address add "$address/24" dev pods
"$busybox" ip link set pods up
"$busybox" ip route add 10.96.0.0/12 dev pods
echo 1 >/proc/sys/net/ipv4/ip_forward
echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables

# The shell stays, to reap what containerd leaves to the first process.
"$@"
exit
