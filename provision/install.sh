#!/bin/sh
# Makes a Debian 12+, Ubuntu 24.04+ or Fedora machine a lab machine: `sudo sh provision/install.sh`. Safe to repeat.
# MRCLAB_TOPOLOGY, MRCLAB_PORT and MRCLAB_LISTEN are described in docs/machines.md.
# Start again without any Windows line ends. The line that does so ends in a comment, which takes its own.
[ "${unix_line_ends:-}" ] || exec sh -c "unix_line_ends=yes; $(tr -d '\r' <"$0")" "$0" "$@" #
set -eu
umask 022

CHECKOUT=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
# A copy, because a shared folder is not there yet when the machine boots, and root runs this code.
PREFIX=/usr/local/lib/mrclab
PACKAGES="ca-certificates frr gcc iperf3 kmod nftables python3 rsync tcpdump"
DEBIAN_PACKAGES="iproute2 iputils-ping libbpf1 libc6-dev mininet procps python3-dev python3-venv tshark"
FEDORA_PACKAGES="diffutils iproute iproute-tc iputils libbpf procps-ng python3-devel wireshark-cli"
topology=${MRCLAB_TOPOLOGY:-default}
port=${MRCLAB_PORT:-8642}
listen=${MRCLAB_LISTEN:-127.0.0.1}
# Outlasts a run that fails half-way, so that the next one still restarts the services.
RESTART_DUE=/run/mrclab-restart-due
unset MRCLAB_NAME MRCLAB_VENV
export DEBIAN_FRONTEND=noninteractive PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

fail() {
    echo "install.sh: $2" >&2
    exit "$1"
}

check_settings() {
    [ $# = 0 ] || fail 2 "this takes no arguments; its settings are environment variables"
    case $port in
        0* | *[!0-9]* | ??????*) false ;;
        *) [ "$port" -le 65535 ] ;;
    esac || fail 2 "MRCLAB_PORT is '$port'; give a number from 1 to 65535"
    case $listen in
        *[!0-9a-fA-F.:]*) fail 2 "MRCLAB_LISTEN is '$listen'; give an IP address" ;;
    esac
    for topology_file in "$CHECKOUT/topologies/$topology.yaml" "$topology" "$CHECKOUT/$topology" ""; do
        [ ! -f "$topology_file" ] || break
    done
    [ "$topology_file" ] || fail 2 "MRCLAB_TOPOLOGY is '$topology', which is neither a name in topologies/ nor a file"
}

check_machine() {
    [ "$(id -u)" = 0 ] || fail 3 "this installs packages and services; run it with sudo"
    # shellcheck source=/dev/null
    system=$(. /etc/os-release && echo "$ID ${VERSION_ID:-}")
    case $system in
        "debian 1"[2-9] | "debian " | "ubuntu 2"[4-9].*) family=debian PACKAGES="$PACKAGES $DEBIAN_PACKAGES" ;;
        "fedora "[4-9][0-9]) family=fedora PACKAGES="$PACKAGES $FEDORA_PACKAGES" ;;
        *) fail 3 "this needs Debian 12, Ubuntu 24.04, Fedora 40 or a later one, and this is $system" ;;
    esac
}

is_booted() {
    [ -d /run/systemd/system ]
}

is_installed() {
    case $family in
        debian) [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ] ;;
        fedora) rpm --query --quiet "$1" ;;
    esac
}

# A fresh machine is often busy with its own updates, and holds apt's locks.
apt_install() {
    for attempt in 1 2 3 4 5 6; do
        apt-get update -qq && break
        [ $attempt != 6 ] || fail 3 "apt cannot fetch its lists, as shown above"
        sleep 10
    done
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=600 -o Dpkg::Use-Pty=0 "$@" >/dev/null
}

install_packages() {
    set --
    for package in $PACKAGES; do
        is_installed "$package" || set -- "$@" "$package"
    done
    # Cloud images leave some kernel modules to packages of their own.
    if is_booted && ! modprobe -naq sch_netem sch_htb cls_bpf ifb dummy; then
        case $system in
            ubuntu*) set -- "$@" "linux-modules-extra-$(uname -r)" ;;
            fedora*) set -- "$@" "kernel-modules-$(uname -r)" "kernel-modules-extra-$(uname -r)" ;;
        esac
    fi
    [ $# != 0 ] || return 0
    echo "Installing $*"
    case $family in
        debian) apt_install "$@" ;;
        fedora) dnf install --assumeyes --quiet --setopt=install_weak_deps=False "$@" >/dev/null ;;
    esac
    # Labs start FRR in their own switches; the machine is not to become a router.
    case " $* " in
        *" frr "*)
            systemctl disable --quiet frr.service 2>/dev/null || true
            if is_booted; then systemctl stop frr.service; fi
            ;;
    esac
}

# Only what differs is touched, so that a second run neither reinstalls nor restarts anything.
install_code() {
    python3 "$CHECKOUT/provision/product.py" copy "$scratch/code"
    grep -rlIZ "$(printf '\r')" "$scratch/code" | xargs -0r sed -i 's/\r$//'
    copied=$(rsync --recursive --checksum --delete --chmod=D755,F644 --itemize-changes --exclude=/.venv \
        --exclude=/mrclab-results --filter='-p __pycache__' "$scratch/code/" "$PREFIX")
    if [ "$copied" ]; then
        touch "$RESTART_DUE"
        # A module that has just been deleted would stay readable in its compiled form.
        find "$PREFIX" -path "$PREFIX/.venv" -prune -o -name __pycache__ -prune -exec rm -r {} +
    fi
    chmod 755 "$PREFIX/lab.py"
    (cd / && MRCLAB_EXTRAS=mininet python3 "$PREFIX/lab.py" --version)
    (cd "$PREFIX" && .venv/bin/python -m compileall -q mrclab nic_agent switch_agent)
}

# put MODE FILE: makes the file hold the input.
put() {
    cat >"$scratch/new"
    cmp -s "$scratch/new" "$2" && return
    install -D -m "$1" "$scratch/new" "$2"
    touch "$RESTART_DUE"
}

install_files() {
    put 755 /usr/local/bin/mrclab <<END
#!/bin/sh
exec /usr/bin/python3 $PREFIX/lab.py "\$@"
END
    # A mistake is refused here, while the topology that worked is still in place.
    mrclab export csv "$(realpath "$topology_file")" >/dev/null
    sed 's/\r$//' "$topology_file" >"$scratch/topology"
    put 644 /etc/mrclab/topology.yaml <"$scratch/topology"

    put 644 /etc/systemd/system/mrclab.service <<END
[Unit]
Description=mrclab's fabric
# On a slow machine, building it would hold up the way in.
After=network.target ssh.service sshd.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/local/bin/mrclab up /etc/mrclab/topology.yaml --replaceable
ExecStop=/usr/local/bin/mrclab down

[Install]
WantedBy=multi-user.target
END
    put 644 /etc/systemd/system/mrclab-ui.service <<END
[Unit]
Description=mrclab's live page
After=mrclab.service network.target

[Service]
ExecStart=/usr/local/bin/mrclab ui --host $listen --port $port --token-file /etc/mrclab/token
RuntimeDirectory=mrclab-ui
SuccessExitStatus=143
Restart=on-failure
RestartSec=5

[Install]
WantedBy=multi-user.target
END
    case $listen in
        0.0.0.0 | 127.0.0.1) page=127.0.0.1 ;;
        ::) page='[::1]' ;;
        *:*) page="[$listen]" ;;
        *) page=$listen ;;
    esac
    put 755 /usr/local/bin/mrclab-page <<END
#!/bin/sh
# Prints the address of the live page. Its token is for root alone.
token=\$(cat /etc/mrclab/token) && echo "http://$page:$port/#token=\$token"
END
    put 644 /etc/motd.d/mrclab <<END

mrclab: an AI supercomputer's network is running on this machine.

  sudo mrclab status                        what is up
  sudo mrclab trace h0 h1                   one packet's uSIDs, hop by hop
  sudo mrclab fault blackhole p0-spine0     break a spine, silently
  sudo mrclab write h0 h1 --for 10s         a verified write
  sudo mrclab heal                          mend everything
  sudo mrclab learn start 1                 the first lesson, in place of this fabric
  sudo mrclab ui                            the address of the live page

The manual is in $PREFIX/docs.

END
    # So that the README's `sudo ./lab.py` works at the first prompt.
    put 644 /etc/profile.d/mrclab.sh <<'END'
if [ "$PWD" = /home/vagrant ] && [ -f /vagrant/lab.py ]; then cd /vagrant; fi
END
    if command -v systemctl >/dev/null; then systemctl enable --quiet mrclab.service mrclab-ui.service; fi
}

start_services() {
    if [ -e "$RESTART_DUE" ] || ! mrclab status >/dev/null 2>&1; then
        echo "Starting the fabric"
        systemctl daemon-reload
        if ! systemctl restart mrclab.service mrclab-ui.service; then
            journalctl --unit mrclab.service --lines 10 --no-pager >&2
            fail 1 "the fabric did not come up, as shown above"
        fi
        rm -f "$RESTART_DUE"
    fi
    systemctl start mrclab-ui.service
}

# Status 4 means that the machine did not keep up, which says nothing about the installation.
smoke_drill() {
    for slowdown in 1 4 16; do
        status=0
        mrclab drill "$PREFIX/provision/smoke.yaml" --dataplane seg6 --slowdown $slowdown || status=$?
        [ "$status" = 4 ] || break
    done
    [ "$status" = 0 ] || fail "$status" "the smoke drill did not pass; 'sudo mrclab doctor' may name the fix"
}

check_settings "$@"
check_machine
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM
install_packages
install_code
install_files
if is_booted; then
    start_services
    smoke_drill
    cat /etc/motd.d/mrclab
else
    echo "Installed. systemd is not running here, so no fabric was started, and no smoke drill was run."
fi
