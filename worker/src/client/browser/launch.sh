#!/bin/sh
# Runs a browser with a profile of its own, and removes both once standard input closes. That happens however redfarm
# ends. Standard output is the socket for the DevTools protocol, which a browser reads at 3 and writes at 4.

# The browser makes a socket in this folder, and a socket's path must be short.
parent=${TMPDIR:-/tmp}
[ "${#parent}" -le 40 ] || parent=/tmp
profile=$(mktemp -d "$parent/redfarm-XXXXXX") || exit
mkdir "$profile/Default"
# Looking names up and connecting ahead of time would tell a host of a request that is then blocked.
echo '{"net":{"network_prediction_options":2}}' >"$profile/Default/Preferences"

TMPDIR=$profile XDG_CONFIG_HOME=$profile "$@" --user-data-dir="$profile" 3<&1 4>&1 </dev/null >/dev/null &
browser=$!
exec >/dev/null 2>&1
trap : HUP INT TERM
read -r _

# redfarm gives this script a process group of its own.
trap '' TERM
kill -s TERM -- "-$$"
kill -s KILL "$browser"
wait "$browser"
rm -rf "$profile"
# A process of the browser may write once more as it ends.
sleep 1
rm -rf "$profile"
kill -s KILL -- "-$$"
