import pytest

from mrclab import units
from mrclab.errors import BadInput
from mrclab.model.faults import make_fault
from mrclab.model.layout import Layout
from mrclab.model.topology import Topology


def test_sizes():
    assert [units.parse_size(text) for text in ("0", "4097", "64MiB", "64 m", "1.5KiB", "2MB")] == [
        *(0, 4097, 64 << 20, 64 << 20, 1536, 2_000_000)
    ]


@pytest.mark.parametrize("text", ["-1", "1.5", "10Mb", "10mbit", "ten", "", "1e999"])
def test_bad_sizes(text):
    with pytest.raises(BadInput):
        units.parse_size(text)


def test_formats():
    assert [units.format_rate(77.3e6), units.format_time(36e-6), units.format_size(1000 << 10)] == [
        *("77.3 Mb/s", "36 µs", "1000 KiB")
    ]


def test_slowdown_scales_a_faults_value_once():
    layout = Layout(Topology().slowed(2))
    assert make_fault(layout, "flap", "h0:p0", "1s/10rtt", slowdown=2).amounts == pytest.approx((2, 2.4))
    assert make_fault(layout, "rate", "h0:p0", "2mbit", slowdown=2).amounts == (1e6,)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("los", "h0", "1%"), "did you mean 'loss'"),
        (("loss", "h0", "0.2"), "percent sign"),
        (("loss", "h0"), "needs a value"),
        (("down", "h0:p9"), "no interface 'p9'"),
        (("down", "h0:p0", None, True), "use blackhole"),
        (("rate", "p0", "1gbit"), "cannot be slowed"),
        (("slow", "p0-leaf0", "2x"), "needs a host"),
        (("miswire", "h0:p0", "p0-leaf0:h0"), "given twice"),
    ],
)
def test_bad_faults(arguments, message):
    with pytest.raises(BadInput, match=message):
        make_fault(Layout(Topology()), *arguments)
