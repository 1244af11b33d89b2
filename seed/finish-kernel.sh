#!/bin/sh
# Runs inside the unpacked kernel packages, and fills /volume, which becomes the guest's volume of
# modules. It is a small root with a modprobe of its own, since an image need not have one.
set -eu

# No driver for hardware is among these, nor a socket family that could reach a hypervisor.
wanted='crypto lib drivers/md drivers/block/loop.ko
    drivers/net/dummy.ko drivers/net/ifb.ko drivers/net/ipvlan drivers/net/macvlan.ko
    drivers/net/tun.ko drivers/net/veth.ko drivers/net/vxlan drivers/net/wireguard
    fs/autofs fs/binfmt_misc.ko fs/btrfs fs/erofs fs/exfat fs/fat fs/fuse fs/isofs fs/nls
    fs/overlayfs fs/quota fs/squashfs fs/xfs
    net/8021q net/bridge net/ipv4 net/ipv6 net/netfilter net/netlink net/packet net/sched net/tls
    net/unix net/xfrm'

cd /usr/lib/modules/*/kernel
version=$(basename "${PWD%/kernel}")

# An emulated guest would spend longer on this than on loading them.
find . -name '*.ko.xz' -exec unxz {} +
depmod "$version"

mkdir -p /volume/usr/lib
ln -s usr/lib /volume/lib
for place in $wanted; do
    [ ! -e "$place" ] || find "$place" -name '*.ko' -printf '%f\n'
done | sed 's/\.ko$//' | xargs modprobe --set-version "$version" --all --show-depends >/needed
sed -n 's/^insmod \([^ ]*\).*/\1/p' /needed | sort -u | xargs cp --parents --target-directory /volume
cp ../modules.builtin ../modules.builtin.modinfo ../modules.order "/volume/lib/modules/$version"
depmod --basedir /volume "$version"

cp /usr/bin/kmod /volume/modprobe
LD_TRACE_LOADED_OBJECTS=1 /usr/bin/kmod | grep -o '/[^ ]*' |
    xargs cp --dereference --parents --target-directory /volume
chroot /volume /modprobe --set-version "$version" --show-depends veth
