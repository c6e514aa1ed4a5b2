#!/bin/sh
# The checks that rehearse.sh has the booted machine make.
set -eu
export MRCLAB_LISTEN=0.0.0.0

expect_lab() {
    mrclab status --json | python3 -c '
import json, sys
status = json.load(sys.stdin)
print("data plane", status["dataplane"], "with", status["links"], "links")
sys.exit((status["dataplane"], status["links"]) != ("seg6", int(sys.argv[1])))' "$1"
}

echo "-- The default fabric came up by itself, on Linux $(uname -r)"
systemctl is-active mrclab.service || journalctl --unit mrclab.service --no-pager
expect_lab 192

echo "-- install.sh, now under systemd, passes the smoke drill and leaves the fabric running"
started=$(systemctl show --property InvocationID mrclab.service)
sh /vagrant/provision/install.sh
[ "$(systemctl show --property InvocationID mrclab.service)" = "$started" ]

echo "-- The live page answers, but only to its token"
python3 - "$(mrclab-page)" <<'END'
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen

page, token = sys.argv[1].split("#token=")
assert b"<html" in urlopen(page).read()
assert urlopen(Request(page + "api/state", headers={"Authorization": f"Bearer {token}"})).status == 200
try:
    urlopen(page + "api/state")
except HTTPError as refusal:
    assert refusal.code == 401
else:
    sys.exit("it answered without the token")
END

echo "-- An ordinary user can run mrclab, and Mininet works"
setpriv --reuid=nobody --regid=nogroup --clear-groups mrclab export csv tiny | grep -c '^h0:'
printf 'link h0 p0-leaf0 down\nlink h0 p0-leaf0 up\nwrite h0 h1 --size 256KiB\n' |
    mrclab mininet tiny --set link_rate=1mbit --dataplane seg6 --name under-mininet

echo "-- Another topology replaces the running one"
MRCLAB_TOPOLOGY=tiny sh /vagrant/provision/install.sh >/dev/null
expect_lab 12

echo "All checks passed."
