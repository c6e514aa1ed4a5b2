#!/bin/sh
# Does what `vagrant up` does, with no box: `sudo sh provision/rehearse.sh [SUITE]`. See docs/vagrant.md.
# It runs install.sh twice in a fresh Debian root, then boots that root, with its own kernel and systemd, in QEMU.
set -eu
umask 022

CHECKOUT=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
PATIENCE=60m
suite=${1:-bookworm}

fail() {
    echo "rehearse.sh: $2" >&2
    exit "$1"
}

step() {
    printf '\n== %s\n' "$1"
}

# in_root [--net] CMD...: its mounts and processes end with it, and it cannot change this machine's sysctls.
in_root() {
    network=
    if [ "$1" = --net ]; then network=$1 && shift; fi
    # shellcheck disable=SC2016
    unshare --mount --uts --pid --fork --kill-child ${network:+"$network"} chroot "$root" \
        env -i PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 MRCLAB_LISTEN=0.0.0.0 SYSTEMD_OFFLINE=1 \
        sh -ec 'mount -t proc -o ro proc /proc; exec "$@"' sh "$@"
}

snapshot() {
    find "$root/etc" "$root/usr" "$root/var/lib" -printf '%p %m %s %T@\n' | sort
}

make_root() {
    debootstrap --variant=minbase --include=systemd-sysv,udev,dbus "$suite" "$root" ${MIRROR:+"$MIRROR"} \
        >"$work/debootstrap.log" 2>&1 || fail 3 "debootstrap failed: $(tail -n 3 "$work/debootstrap.log")"
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d" # no daemon starts in the chroot
    if [ "${PREPARE:-}" ]; then "$PREPARE" "$root"; fi
    # The stock initramfs, with every driver, takes longer to make than all the rest.
    printf 'MODULES=list\nCOMPRESS=gzip\nCOMPRESSLEVEL=1\n' |
        install -D -m 644 /dev/stdin "$root/etc/initramfs-tools/conf.d/rehearsal"
    printf '%s\n' virtio_pci virtio_blk crc32c_generic ext4 >"$root/etc/initramfs-tools/modules"
    in_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends -o Dpkg::Use-Pty=0 linux-image-amd64 >/dev/null

    # The checkout as Windows would share it: CRLF line ends, and no modes.
    mkdir "$root/vagrant"
    git -c safe.directory="$CHECKOUT" -C "$CHECKOUT" ls-files -z --cached --others --exclude-standard |
        tar -C "$CHECKOUT" --null --ignore-failed-read -T - -c | tar -C "$root/vagrant" -x
    grep -rlIZ '' "$root/vagrant" | xargs -0 sed -i 's/\r*$/\r/'
    chmod -R 777 "$root/vagrant"
}

boot_root() {
    rm "$root/usr/sbin/policy-rc.d"
    cp "$CHECKOUT/provision/rehearse-booted.sh" "$root/root"
    cat >"$root/etc/systemd/system/rehearsal.service" <<END
[Unit]
After=mrclab.service mrclab-ui.service
SuccessAction=poweroff-force
FailureAction=poweroff-force

[Service]
ExecStart=/bin/sh -c 'sh /root/rehearse-booted.sh 2>&1 </dev/null | cat >/dev/ttyS1'
END
    ln -s ../rehearsal.service "$root/etc/systemd/system/multi-user.target.wants/"
    mke2fs -q -t ext4 -d "$root" "$work/disk" 4G >/dev/null

    # Some virtual machines have a /dev/kvm with no hardware behind it.
    if grep -qwE 'vmx|svm' /proc/cpuinfo && [ -w /dev/kvm ]; then
        set -- -accel kvm -cpu host
    else
        set -- -accel tcg -cpu Nehalem,+rdrand
    fi
    timeout --foreground $PATIENCE qemu-system-x86_64 "$@" -nodefaults -display none -nic none -no-reboot -smp 2 -m 2048 \
        -drive "file=$work/disk,format=raw,if=virtio,cache=unsafe" -serial "file:$work/console" -serial stdio \
        -kernel "$root/vmlinuz" -initrd "$root/initrd.img" \
        -append "root=/dev/vda rw console=ttyS0 quiet panic=-1 no_timer_check tsc=reliable mitigations=off" \
        </dev/null | tee "$work/output"
    grep -q '^All checks passed' "$work/output" ||
        fail 1 "the booted machine did not pass. The end of its console: $(tail -n 15 "$work/console")"
}

[ "$(id -u)" = 0 ] || fail 3 "debootstrap needs root; run this with sudo"
[ "$(uname -m)" = x86_64 ] || fail 3 "this needs an x86-64 machine"
for program in debootstrap:debootstrap qemu-system-x86_64:qemu-system-x86 mke2fs:e2fsprogs git:git; do
    command -v "${program%:*}" >/dev/null || fail 3 "${program%:*} is missing; run 'apt-get install ${program#*:}'"
done
work=$(mktemp -d "${TMPDIR:-/var/tmp}/mrclab-rehearsal.XXXXXX")
root=$work/root
trap 'rm -rf --one-file-system "$work"' EXIT
trap 'exit 1' HUP INT TERM

step "A fresh Debian $suite"
make_root
step "install.sh, from a checkout with Windows line ends"
in_root sh /vagrant/provision/install.sh
step "install.sh again, with no network"
snapshot >"$work/before"
in_root --net sh /vagrant/provision/install.sh
snapshot | diff "$work/before" - || fail 1 "the second run changed the files above"
echo "It changed nothing."
step "Booting it"
boot_root
