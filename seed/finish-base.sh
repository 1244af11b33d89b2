#!/bin/sh
# The last step of an image build, inside the new root. It may run again, after more packages.
set -eu

id sandbox >/dev/null 2>&1 || useradd --uid 1000 --user-group --create-home --shell /bin/bash sandbox
# Debian 13 makes a home private, but a container's one user must get into it.
chmod 755 /home/sandbox
mkdir -p /in /out /work /lib/modules
# Packages such as Java's fail if they cannot link their manual pages.
for section in 1 2 3 4 5 6 7 8; do
    mkdir -p /usr/share/man/man$section
done
find /usr/share/man -xtype l -delete

# Nothing that describes the building host may reach a guest.
rm -f /etc/resolv.conf /etc/machine-id /var/lib/dbus/machine-id /etc/apt/sources.list \
    /etc/apt/sources.list.d/* /etc/apt/apt.conf.d/99mmdebstrap
find /var/log -type f -delete
: >/etc/resolv.conf
: >/etc/machine-id
[ ! -d /var/lib/dbus ] || ln -s /etc/machine-id /var/lib/dbus/machine-id
echo voidseal >/etc/hostname
printf '127.0.0.1 localhost voidseal\n::1 localhost ip6-localhost ip6-loopback\n' >/etc/hosts
