#!/bin/sh
# Runs as root in a builder VM, on somebody's image, and installs the Debian packages that its
# arguments name. $SOURCES has the host's mirror, in lines for the release $SOURCES_RELEASE.
set -eu

ID='' PRETTY_NAME='of no known distribution' VERSION_CODENAME=''
# shellcheck source=/dev/null
[ ! -r /etc/os-release ] || . /etc/os-release

missing=''
for package; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0
if [ "$ID" != debian ] || [ -z "$VERSION_CODENAME" ] || ! command -v apt-get >/dev/null; then
    echo "the image is $PRETTY_NAME, and only a Debian release with apt can take$missing" >&2
    exit 1
fi

# In /tmp, which is no part of a layer. The image's own sources stay as they are.
mkdir -p /tmp/apt/lists/partial /tmp/apt/archives/partial /tmp/apt/none
printf '%s\n' "$SOURCES" | sed "s/ $SOURCES_RELEASE\\([ -]\\)/ $VERSION_CODENAME\\1/" >/tmp/apt/sources.list
set -- --quiet --yes --no-install-recommends -o Dir::Etc::SourceList=/tmp/apt/sources.list \
    -o Dir::Etc::SourceParts=/tmp/apt/none -o Dir::State::Lists=/tmp/apt/lists \
    -o Dir::Cache=/tmp/apt -o Acquire::Languages=none -o APT::Cmd::Pattern-Only=true \
    -o DPkg::Use-Pty=false -o DPkg::Options::=--force-unsafe-io -o DPkg::Options::=--force-confold
# A slim image lacks these, and packages such as Java's then fail.
mkdir -p /usr/share/man/man1 /usr/share/man/man7
apt-get "$@" update
# shellcheck disable=SC2086
DEBIAN_FRONTEND=noninteractive apt-get "$@" install $missing
