"""The shell scripts that run in the guest. They use only busybox, so any root folder will do.

The host and the guest talk over four virtio ports (`PORTS`), and over a serial line if there is a terminal. The
`control` port carries lines of text:

    guest to host   ready                          the guest is listening, so input will not be lost
                    exit STATUS STDOUT STDERR      the command has ended, having written so many bytes to each port
    host to guest   ROWS COLUMNS                   the terminal's new size
"""

import os
import shlex
from itertools import count

from mrclab.vm.guest import Guest

PORTS = ("control", "stdin", "stdout", "stderr")
ROOT_TAG = "root"
SHARED_TAG = "shared"
CACHED_TAG = "cached"
MODULES_TAG = "modules"
GUEST_ADDRESS = "10.0.2.15"  # where QEMU's own network, which exists only inside QEMU, expects the guest
FIRST_RELAY_PORT = 61000  # above those that Linux gives to outgoing connections

# The root is cached without checks, which Python's imports need to be bearable. The shared folder is not, so that
# a file edited on the host is seen at once. `noxattr` spares a round trip for each of the overlay's lookups.
NINE_P = "trans=virtio,version=9p2000.L,msize=512000,noxattr"
ROOT_OPTIONS = f"ro,{NINE_P},cache=loose"
SHARED_OPTIONS = f"{NINE_P},cache=mmap"
CACHED_OPTIONS = f"{NINE_P},cache=loose"

# The kernel's log is the console, and it panics when process 1 exits: that is how a failure here reaches the user.
BOOT = f"""#!/vm/busybox sh
set -e
export PATH=/vm/bin
/vm/busybox mkdir /vm/bin /proc /lower /scratch /new
/vm/busybox mount -t proc proc /proc
/vm/busybox --install -s /vm/bin
. /vm/settings
echo >/proc/sys/kernel/modprobe
for module in $modules; do
    case $module in
        dummy) insmod /modules/dummy.ko numdummies=0 ;;
        ifb) insmod /modules/ifb.ko numifbs=0 ;;
        *) insmod /modules/$module.ko ;;
    esac
done

mount -t tmpfs -o mode=755 tmpfs /scratch
overlay() {{
    mkdir -p /lower/$1 /scratch/$1/upper /scratch/$1/work "/new$2"
    mount -t 9p -o {ROOT_OPTIONS} $1 /lower/$1
    mount -t overlay -o lowerdir=/lower/$1,upperdir=/scratch/$1/upper,workdir=/scratch/$1/work overlay "/new$2"
}}
overlay {ROOT_TAG}
eval "$overlays"
cd /new
mkdir -p proc sys dev run
mount -t proc proc proc
mount -t sysfs sysfs sys
mount -t tmpfs -o mode=755 tmpfs run
mount -t devtmpfs devtmpfs dev
mkdir dev/pts dev/shm dev/.vm
mount -t devpts -o gid=5,mode=620,ptmxmode=666 devpts dev/pts
mount -t tmpfs tmpfs dev/shm
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr
cp /vm/busybox /vm/settings /vm/supervise /vm/session dev/.vm
# A mere chroot would break user namespaces, and entering a mount namespace would leave it.
exec switch_root /new /dev/.vm/busybox sh /dev/.vm/supervise
"""

SUPERVISE = f"""set -e
cd /dev/.vm
export PATH=/dev/.vm/bin
./busybox mkdir bin debug
/dev/.vm/busybox --install -s bin
. ./settings
hostname mrclab-vm
ip link set lo up
# The root's own modprobe, if it has one, cannot read these modules' index.
mkdir -p /lib/modules/$(uname -r) /usr/local/sbin
mount -t 9p -o {ROOT_OPTIONS} {MODULES_TAG} /lib/modules/$(uname -r)
ln -sf /dev/.vm/bin/modprobe /usr/local/sbin/modprobe
echo /dev/.vm/bin/modprobe >/proc/sys/kernel/modprobe
# A forwarded connection arrives at eth0, and programs listen on the loopback.
if [ "$relays" ]; then
    modprobe virtio_net
    ip address add {GUEST_ADDRESS}/24 dev eth0
    ip link set eth0 up
    for relay in $relays; do nc -ll -p ${{relay%:*}} -e nc 127.0.0.1 ${{relay#*:}} 2>/dev/null & done
fi
mkdir -p "$workdir"
if [ "$shared" ]; then mount -t 9p -o {SHARED_OPTIONS} {SHARED_TAG} "$workdir"; fi
if [ "$cached" ]; then mount -t 9p -o {CACHED_OPTIONS} {CACHED_TAG} "$workdir/$cached"; fi

# The ports appear some time after their driver is loaded.
until [ -e /dev/vport*p{len(PORTS)} ]; do usleep 10000; done
set -- /dev/vport*p?
exec 3<>$1 4<>$2
# A port reads as ended until the kernel has learnt that the host is there. A write waits for that.
echo >&4

# A port can be opened only once, which would break `>/dev/stdout`, so the command gets pipes. Its input is not
# a named pipe, because opening /dev/stdin would then block after the end.
mkfifo stdout stderr
dd bs=32k <stdout >$3 2>/dev/null &
stdout_relay=$!
dd bs=32k <stderr >$4 2>/dev/null &
stderr_relay=$!
exec 6>stdout 7>stderr
exec 5< <(dd bs=32k <&4 2>/dev/null)
if [ "$size" ]; then
    stty -F /dev/ttyS1 clocal
    exec 5<>/dev/ttyS1 6>&5
    if [ "$stderr_on_terminal" ]; then exec 7>&5; fi
    stty sane iutf8 115200 rows ${{size% *}} cols ${{size#* }} <&5
fi
echo "<4>mrclab vm: starting the command" >/dev/kmsg
echo ready >&3
while read -r rows columns; do stty rows $rows cols $columns <&5; done <&3 &

status=0
setsid ${{size:+-c}} sh /dev/.vm/session <&5 3>&- 4>&- 5>&- || status=$?

# Whatever the command left running would keep the relays from ending. Stopping it first keeps it from forking.
set +e
exec 6>&- 7>&-
kill -STOP -1
for process in /proc/[0-9]*; do
    case ${{process#/proc/}} in
        1 | $stdout_relay | $stderr_relay) ;;
        *) kill -KILL ${{process#/proc/}} ;;
    esac
done 2>/dev/null
kill -CONT -1
wait $stdout_relay $stderr_relay
sync
mount -t debugfs debugfs debug
echo exit $status $(sed -n 's/^bytes_sent: //p' debug/virtio-ports/${{3#/dev/}} debug/virtio-ports/${{4#/dev/}}) >&3
while :; do sleep 3600; done
"""

# When a session's leader exits, the kernel hangs up its terminal and drops unsent output. So the command is not
# the leader: this script is, and `stty` waits for the output to leave.
SESSION = """. /dev/.vm/settings
trap : INT QUIT TERM
cd "$workdir" || exit 126
(start >&6 2>&7 6>&- 7>&-)
status=$?
if [ "$size" ]; then stty clocal; fi
exit $status
"""


def relay_ports(guest: Guest) -> list[tuple[int, tuple[int, int]]]:
    """Each of the guest's forwards, after the port in the guest on which its relay listens."""
    taken = {port for _, port in guest.forwards}
    return list(zip((port for port in count(FIRST_RELAY_PORT) if port not in taken), guest.forwards, strict=False))


def settings(guest: Guest, modules: list[str], size: os.terminal_size | None, stderr_on_terminal: bool) -> str:
    """The file that tells the scripts about this run. `size` is None if the command gets no terminal."""
    values = {
        "modules": " ".join(modules),
        "relays": " ".join(f"{relay}:{port}" for relay, (_, port) in relay_ports(guest)),
        "overlays": "\n".join(
            shlex.join(["overlay", f"{ROOT_TAG}{number}", str(folder)]) for number, folder in enumerate(guest.visible)
        ),
        "workdir": str(guest.workdir),
        "shared": "yes" if guest.shared else "",
        "cached": str(guest.cached) if guest.shared and guest.cached else "",
        "size": f"{size.lines} {size.columns}" if size is not None else "",
        "stderr_on_terminal": "yes" if stderr_on_terminal else "",
    }
    variables = [f"{name}={value}" for name, value in guest.environment.items()]
    # The root's own shell finds the program, because busybox would prefer its own `ip` to the real one.
    start = shlex.join(["env", "-i", *variables, "/bin/sh", "-c", 'exec "$@"', "mrclab vm", *guest.command])
    assignments = "".join(f"{name}={shlex.quote(value)}\n" for name, value in values.items())
    return f"{assignments}start() {{ exec {start}; }}\n"
