# shellcheck shell=sh
# marks.sh MARK [COMMAND...]
# Leaves a file named MARK wherever a later run might find it, and then runs the command. Only ever
# run this inside a guest. It is not part of probes.py because Python takes seconds to start there.
set -eu
for folder in / /tmp /var/tmp /dev/shm /root /work /out; do
    : >"$folder/$1"
done
shift
# In a container, which has no /sys, this would wait for all of the host's disks.
[ ! -d /sys/block ] || sync
exec "$@"
