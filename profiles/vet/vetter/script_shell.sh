#!/bin/sh
# npm's shell for install scripts. It notes a failure and hides it from npm, which would skip every
# later script: one that fails here for want of a network would succeed on a real machine.
unset npm_config_script_shell npm_config_ignore_scripts
sh "$@"
echo "$? ${npm_lifecycle_event:-} ${npm_package_name:-}" >>"$0.log"
