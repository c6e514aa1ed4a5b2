#!/bin/sh
# Builds Vagrant boxes of Debian 13 with mrclab inside: `sudo sh provision/build-box.sh [libvirt] [virtualbox]`.
# It uses no loop device and boots nothing. docs/machines.md describes the result, and BOXES, MIRROR and PREPARE.
set -eu
umask 022
# shellcheck source=provision/box/common.sh
. "$(dirname -- "$0")/box/common.sh"

DISK_GIB=20
PARTITION_START_BYTES=1048576 # The boot loader lives in the gap before it.
PACKAGES=dbus,dhcpcd-base,e2fsprogs,grub-pc-bin,ifupdown,less,libpam-systemd,nano,openssh-server,procps,sudo
PACKAGES=$PACKAGES,ca-certificates,systemd-sysv,udev

make_disk() {
    truncate --size ${DISK_GIB}G "$disk"
    echo "start=$((PARTITION_START_BYTES / 512)), type=83, bootable" | sfdisk --quiet --label dos "$disk"
    # GRUB's first sector loads its core from the second. The partition table starts at byte 440.
    dd if="$root/usr/lib/grub/i386-pc/boot.img" of="$disk" bs=440 count=1 conv=notrunc status=none
    dd if="$root/boot/grub/core.img" of="$disk" bs=512 seek=1 conv=notrunc status=none
    mke2fs -q -t ext4 -L mrclab -E offset=$PARTITION_START_BYTES -d "$root" "$disk" \
        $((DISK_GIB * 1048576 - PARTITION_START_BYTES / 1024))k
}

# Each of these fills the folder $1 with what its provider wants in a box.
fill_libvirt() {
    qemu-img convert -c -W -f raw -O qcow2 "$disk" "$1/box.img"
    echo "{\"provider\": \"libvirt\", \"format\": \"qcow2\", \"virtual_size\": $DISK_GIB}" >"$1/metadata.json"
}

fill_virtualbox() {
    qemu-img convert -f raw -O vmdk -o subformat=streamOptimized "$disk" "$1/box-disk1.vmdk"
    sed "s/@DISK_BYTES@/$((DISK_GIB << 30))/" "$CHECKOUT/provision/box/box.ovf" >"$1/box.ovf"
    echo '{"provider": "virtualbox"}' >"$1/metadata.json"
}

pack() {
    mkdir "$work/$1"
    "fill_$1" "$work/$1"
    cp "$CHECKOUT/provision/box/Vagrantfile" "$root/etc/mrclab/packages.txt" "$work/$1"
    box=mrclab-$1.box
    (cd "$work/$1" && tar --create --file "../$box" -- *)
    rm -r "${work:?}/$1"
    (cd "$work" && sha256sum "$box" >"$box.sha256")
}

# Only whole boxes reach the folder, and they belong to whoever owns the checkout.
deliver() {
    cp "$root/etc/mrclab/packages.txt" "$work"
    for file in "$work"/mrclab-*.box* "$work/packages.txt"; do
        chown --reference="$CHECKOUT" "$file"
        mv "$file" "$BOXES/.partial"
        mv "$BOXES/.partial" "$BOXES/${file##*/}"
        echo "$BOXES/${file##*/}"
    done
}

[ $# != 0 ] || set -- libvirt virtualbox
for provider; do
    case $provider in
        libvirt | virtualbox) ;;
        *) fail 2 "unknown provider '$provider'; choose from libvirt, virtualbox" ;;
    esac
done
require mmdebstrap:mmdebstrap qemu-img:qemu-utils mke2fs:e2fsprogs sfdisk:fdisk python3:python3
if [ ! -d "$BOXES" ]; then mkdir -p "$BOXES" && chown --reference="$CHECKOUT" "$BOXES"; fi
[ -w "$BOXES" ] || fail 3 "cannot write to $BOXES; set MRCLAB_BOXES to a folder that can be written"
make_work_folder 6
disk=$work/disk

make_root $PACKAGES
python3 "$CHECKOUT/provision/product.py" copy "$root/vagrant"
step "The kernel, the boot loader and mrclab"
in_root sh /vagrant/provision/box/configure.sh
step "The disk"
make_disk
for provider; do
    step "The box for $provider"
    pack "$provider"
done
deliver
