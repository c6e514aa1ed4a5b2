"""The student finishes a receiver, which the conformance suite and a real write then try."""

import re

from mrclab import Lab, LabError, conform, write
from mrclab.teaching.api import Exercise, Pick, Problems, student_program

FILE = "receiver.py"
GAPS = {  # methods of the example, and what stands in the place of each one's body
    "is_intact": "return True  # gap 1: compare the iCRC, which is the last four bytes",
    "is_duplicate": "return False  # gap 2: has this packet arrived before?",
    "is_beyond_window": "return False  # gap 3: is it further ahead than this NIC has offered?",
    "on_stub": "pass  # gap 4: tell the sender at once",
}


def variant(pick: Pick) -> dict[str, object]:
    return {"packets": 128 * (mpr := pick(range(2, 33))), "mpr": mpr, "first_qpn": pick(range(1000, 60_000))}


def set_up(lab: Lab, exercise: Exercise) -> None:
    text = (exercise.folder.parents[2] / "examples" / "own_nic" / FILE).read_text()
    for method, body in GAPS.items():
        text = re.sub(rf"(def {method}\(.*\n +).*", rf"\g<1>{body}", text)
    exercise.give(FILE, text.replace("examples/own_nic/", ""))


def check(lab: Lab, exercise: Exercise) -> Problems:
    with student_program(lab, exercise, FILE, "h1"):
        try:
            yield from _problems(lab, exercise)
        except LabError as error:
            yield f"{FILE} stopped answering: {error}. Run it yourself to see why."


def _problems(lab: Lab, exercise: Exercise) -> Problems:
    with lab.nic("h1") as nic:
        offer = lab.create_qp(nic).endpoint
    if (offer.capabilities.mpr, offer.qpn) != (exercise.values["mpr"], exercise.values["first_qpn"]):
        yield f"Its first QP has the number {offer.qpn}, and a window of {128 * offer.capabilities.mpr} packets."
        return
    for case in conform(lab, "h1"):
        if wrong := next((each for each in case.observations if not each.holds), None):
            yield f"The case {case.name} fails. For {wrong.what}, {wrong.expected} was expected, and {wrong.came} came."
            return
    if not (result := write(lab, "h0", "h1", "64KiB")).verified:
        yield f"A write from h0 fails: {result.error}."
