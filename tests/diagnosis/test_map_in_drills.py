import pytest

from mrclab import BadInput
from mrclab.drills.drill import load_drill
from mrclab.drills.runner import run_drill


def test_a_drill_maps_denies_and_leaves_no_denial(tiny):
    drill = {
        "topology": "tiny",
        "duration": "3s",
        "timeline": [
            {"at": "0s", "fault": "blackhole", "target": "h1:p1"},
            {"at": "0s", "map": "deny", "every": "0.5s"},
        ],
        "report": [
            {"metric": "found_dead", "target": "p1-leaf1:h1"},
            {"metric": "found_lossy"},
            {"metric": "found_faults", "target": "p0"},
            {"metric": "found_faults", "during": ["0s", "0.2s"]},
        ],
        "expect": [{"metric": "found_faults", "at_most": 1}],
    }
    result = run_drill(drill, tiny)
    assert [each.measured for each in result.measurements] == [1, 0, 0, None]
    assert [event.action for event in result.events] == ["fault", "map", "deny"]
    assert tiny.denied() == []


def test_a_map_that_cannot_finish_is_refused():
    with pytest.raises(BadInput, match="would end after the drill"):
        load_drill(
            {"duration": "3s", "traffic": [{"write": ["h0", "h1"]}], "timeline": [{"at": "1s", "map": "report"}]}
        )
