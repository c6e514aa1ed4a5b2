#!/bin/sh
# What check-box.sh runs in its namespaces, from a copy of the checkout. $HOME is its work folder.
# shellcheck disable=SC2016
set -eu
export VAGRANT_CHECKPOINT_DISABLE=1 LIBVIRT_DEFAULT_URI=qemu:///system
PAGE=http://127.0.0.1:8642

check() {
    printf '\n== %s (at %s s)\n' "$1" $(($(date +%s) - started))
}

fail() {
    echo "check-box.sh: expected $1" >&2
    exit 1
}

# eventually CMD...: for up to five minutes.
eventually() {
    for _ in $(seq 300); do
        if "$@" >/dev/null 2>&1; then return; fi
        sleep 1
    done
    fail "this to succeed in the end: $*"
}

guest() {
    vagrant ssh --no-tty -c "set -e; $1"
}

# has TEXT PATTERN
has() {
    printf '%s\n' "$1" | grep -qE -- "$2" || fail "'$2' in: $1"
}

expect_fabric() {
    status=$(guest 'sudo ./lab.py status --json')
    has "$status" '"dataplane": "seg6"'
    has "$status" "\"links\": $1,"
}

page_shows() {
    curl --silent --fail --max-time 60 --header "Authorization: Bearer $token" $PAGE/api/fabric | grep -qE -- "$1"
}

start_libvirt() {
    ip link set lo up
    mount -t sysfs sysfs /sys
    mount -t tmpfs tmpfs /run
    for folder in /etc/libvirt /var/lib/libvirt /var/log/libvirt /var/cache/libvirt; do
        mkdir -p "$HOME$folder"
        mount --bind "$HOME$folder" $folder
    done
    mkdir /var/lib/libvirt/images
    # Some virtual machines have a /dev/kvm with no hardware behind it, which libvirt would try.
    if [ -e /dev/kvm ] && ! grep -qwE 'vmx|svm' /proc/cpuinfo; then mount --bind /dev/null /dev/kvm; fi
    printf '%s\n' 'user = "root"' 'group = "root"' 'security_driver = "none"' 'cgroup_controllers = []' \
        'namespaces = []' >/etc/libvirt/qemu.conf
    printf '%s\n' 'auth_unix_ro = "none"' 'auth_unix_rw = "none"' >/etc/libvirt/libvirtd.conf
    virtlogd --daemon
    libvirtd --daemon
    eventually virsh version
}

started=$(date +%s)
start_libvirt

check "vagrant up boots the box and passes the smoke drill on seg6"
vagrant up --provider libvirt --no-tty
expect_fabric 192

check "The box booted by its own boot loader, into Linux 6.12 or later, and has no network"
if virsh dumpxml "$(virsh list --name)" | grep -q '<kernel>'; then fail "libvirt to give the machine no kernel"; fi
guest 'grep BOOT_IMAGE /proc/cmdline; uname -r; dpkg --compare-versions "$(uname -r)" ge 6.12'
[ -z "$(ip -4 route show default; ip -6 route show default)" ] || fail "no route out of these namespaces"

check "The transport is compiled, for the installed copy and for /vagrant"
for command in mrclab ./lab.py; do
    has "$(guest "sudo $command doctor --json" | tr -d ' \n')" '"name":"compiledtransport","ok":true'
done

check "The page answers on the host, but only to its token"
address=$(guest 'sudo ./lab.py ui')
has "$address" "^Open $PAGE/#token="
token=$(echo "$address" | sed -n 's/.*#token=//p')
eventually page_shows h7
has "$(curl --silent $PAGE/)" '<html'
has "$(curl --silent --output /dev/null --write-out '%{http_code}' $PAGE/api/state)" 401

check "Lesson 1 takes the fabric's place, the page follows it, and its printed solution solves it"
has "$(guest 'sudo ./lab.py learn start 1')" 'Lesson 1'
eventually page_shows p1-spine1
if page_shows h7; then fail "the page to show the lesson's two hosts"; fi
has "$(guest 'sudo ./lab.py learn check' || true)" 'Not yet'
guest 'sudo ./lab.py learn solution | grep "^sudo ./lab.py exec" | sh -ex; sudo ./lab.py learn check'

check "After vagrant reload the fabric and the page are back"
vagrant reload
guest 'sudo systemctl is-system-running --wait || systemctl --failed; systemctl is-active mrclab.service'
expect_fabric 192
eventually page_shows h7

check "The README's up and trace work as printed, and so do an ordinary user's commands and Mininet"
guest 'sudo ./lab.py up; sudo ./lab.py trace h0 h7 --plane 3 --spine 1; test ! -e .venv'
has "$(guest 'mrclab export csv tiny')" '^h0:'
guest 'echo write h0 h1 --size 64KiB | sudo mrclab mininet tiny --set link_rate=1mbit --dataplane seg6 --name other'

check "Provisioning again, from a checkout with Windows line ends, changes no file and restarts nothing"
snapshot='sudo find /etc /usr/local -type f ! -name "*.pyc" -printf "%p %m %s %T@\n" | sort | sha256sum
    systemctl show --property InvocationID mrclab.service mrclab-ui.service'
before=$(guest "$snapshot")
guest 'cp -r /vagrant /tmp/windows; grep -rlIZ "" /tmp/windows | xargs -0 sed -i "s/\$/\r/"
    sudo MRCLAB_LISTEN=0.0.0.0 sh /tmp/windows/provision/install.sh >/dev/null'
[ "$(guest "$snapshot")" = "$before" ] || fail "the same files and services as before"

check "Another topology replaces the running one"
MRCLAB_TOPOLOGY=tiny vagrant provision >/dev/null
expect_fabric 12

check "vagrant destroy leaves no machine, disk, process or port"
vagrant destroy --force
# Vagrant keeps a box, and libvirt's copy of it, for the next machine.
left=$(virsh list --all --name; find /var/lib/libvirt/images .vagrant/machines -type f ! -name '*_vagrant_box_image_*' \
    ! -name vagrant_cwd; pgrep --list-full --runstates D,R,S 'qemu|^ssh$' || true; ss -Hltn 'sport = 8642')
[ -z "$left" ] || fail "nothing to be left, and found: $left"

check "All checks passed"
