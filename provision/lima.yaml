# A lab machine for Lima, which suits Apple silicon. docs/machines.md explains it. In the checkout, run:
#   limactl start --name mrclab --set ".param.checkout = \"$PWD\"" provision/lima.yaml
minimumLimaVersion: 2.0.0

# Lima's own list of Debian's cloud images, with their sums, for x86-64 and ARM.
base:
  - template:_images/debian-13

cpus: 4
memory: 4GiB
disk: 20GiB
containerd: {system: false, user: false}

param:
  checkout: ""
  topology: default

mounts:
  - location: "{{.Param.checkout}}"
    writable: true

# Lima runs this at every boot, so a restart installs a changed checkout. It forwards the page's port by itself.
provision:
  - mode: system
    script: |
      #!/bin/sh
      set -eu
      # A mount can appear after the boot scripts have started.
      timeout 120 sh -c 'until [ -f "$PARAM_checkout/provision/install.sh" ]; do sleep 1; done'
      MRCLAB_TOPOLOGY="$PARAM_topology" sh "$PARAM_checkout/provision/install.sh"
      touch /run/mrclab-provisioned

probes:
  - description: the fabric to be running, and the smoke drill to have passed
    script: |
      #!/bin/sh
      timeout 30 sh -c 'until [ -e /run/mrclab-provisioned ]; do sleep 1; done'
    hint: "The reason is in the guest's log: limactl shell mrclab sudo tail -n 40 /var/log/cloud-init-output.log"

message: |
  The lab is running.
    limactl shell {{.Name}}                     a shell in the checkout, where `sudo ./lab.py` works
    limactl shell {{.Name}} sudo mrclab-page    the address of the live page, with its token
