"""The student writes a capture filter, which is tried on the frames of several writes."""

from pathlib import Path
from tempfile import TemporaryDirectory

from scapy.utils import RawPcapReader

from mrclab import Lab, write
from mrclab.teaching.api import Exercise, NotYet, Pick, Problems


def variant(pick: Pick) -> dict[str, object]:
    host = pick([5, 2, 3, 4, 6, 7])
    return {"plane": pick([1, 0, 2, 3]), "spine": pick([2, 0, 1, 3]), "host": host, "leaf": host // 2, "port": host % 2}


def check(lab: Lab, exercise: Exercise) -> Problems:
    words = " ".join(line.partition("#")[0] for line in exercise.read("filter.txt").splitlines())
    with TemporaryDirectory() as folder:
        everything, chosen = Path(folder, "all.pcap"), Path(folder, "chosen.pcap")
        _capture(exercise, everything)
        result = lab.run("h0", ["tcpdump", "-Z", "root", "-r", str(everything), "-w", str(chosen), "--", words])
        if result.returncode:
            raise NotYet(f"tcpdump refuses the filter: {result.stderr.strip().splitlines()[-1]}")
        frames, found = _frames(everything), _frames(chosen)
    path = "{plane}100{plane}40{spine}{plane}10{leaf}{plane}80{port}".format_map(exercise.values)
    on_the_path = {frame for frame in frames if frame[42:50].hex() == path}
    wanted = {frame for frame in on_the_path if 0xC6 <= frame[102] <= 0xCB}
    if missed := wanted - found:
        yield f"The filter misses {len(missed)} of the {len(wanted)} write packets on that path."
    if others := found - on_the_path:
        yield f"The filter lets through {len(others)} packets of other paths."
    if others := (found & on_the_path) - wanted:
        yield f"The filter lets through {len(others)} packets of that path that are no writes."


def _capture(exercise: Exercise, file: Path) -> None:
    """Tiny writes too, so that a frame's length does not tell what it is."""
    with (
        Lab.up(exercise.folder / "topology.yaml", engine="virtual") as copy,
        copy.capture([f"h0:p{plane}" for plane in range(4)], file),
    ):
        for host in copy.hosts[1:]:
            for pair in (("h0", host), (host, "h0")):
                write(copy, *pair, "192KiB")
        ev = 256 * exercise.values["plane"] + exercise.values["spine"]
        write(copy, "h0", f"h{exercise.values['host']}", 8, pinned_evs=[ev])


def _frames(file: Path) -> set[bytes]:
    with RawPcapReader(str(file)) as reader:
        return {frame for frame, _ in reader}
