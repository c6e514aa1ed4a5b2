import signal

import pytest

from mrclab import Lab
from mrclab.model.topology_file import load_topology
from nic_agent import compiled

NOT_QUICK = {"root", "guest", "system", "both_dataplanes", "long"}  # marks
SLOW_FIXTURES = {"_shared_labs", "browser"}

# A shell starts a background job with Ctrl-C ignored, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only tests that need neither root nor a system package")


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(config, items):
    """A file's tests stay on one worker. The longest files go first, and the shipped drills fill all workers last."""
    long = ("both_dataplanes", "class", "lessons", "builders_in_guest", "seg6", "install", "vm", "awkward_machines")
    place = {f"test_{name}.py": rank - len(long) for rank, name in enumerate(long)} | {"test_shipped_drills.py": 1}
    items.sort(key=lambda item: place.get(item.path.name, 0))
    for item in items:
        if item.path.name != "test_shipped_drills.py":
            item.add_marker(pytest.mark.xdist_group("browser" if "browser" in item.fixturenames else item.path.stem))

    def is_quick(item):
        return not (NOT_QUICK & {mark.name for mark in item.iter_markers()} or SLOW_FIXTURES & set(item.fixturenames))

    def is_chosen(item):
        """test_compiled.py runs those that need the interpreted transport, in a process of their own."""
        if item.get_closest_marker("interpreted") and compiled.OBSTACLE is None:
            return False
        return is_quick(item) or not config.getoption("--quick")

    config.hook.pytest_deselected(items=[item for item in items if not is_chosen(item)])
    items[:] = filter(is_chosen, items)


@pytest.fixture(scope="session", autouse=True)
def _no_real_lab_if_quick(pytestconfig):
    """A test that asks for root in this process needs no mark: --quick skips it at that point."""
    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.getoption("--quick"):
            patch.setattr("mrclab.engines.kernel.privileges.root_obstacle", lambda: pytest.skip("builds a real lab"))
        yield


@pytest.fixture(scope="session", autouse=True)
def _chosen_dataplane(pytestconfig):
    """With --mrclab-dataplane, every lab that a test builds in this process gets it, and --mrclab-slowdown too."""
    dataplane, slowdown = map(pytestconfig.getoption, ("--mrclab-dataplane", "--mrclab-slowdown"))
    up = Lab.up

    def up_as_chosen(topology="default", settings=None, **options):
        return up(load_topology(topology, settings).slowed(slowdown), **options | {"dataplane": dataplane})

    with pytest.MonkeyPatch.context() as patch:
        if dataplane != "auto":
            patch.setattr(Lab, "up", up_as_chosen)
        yield


@pytest.fixture(scope="session")
def _shared_labs():
    labs = {}
    yield labs
    for lab in labs.values():
        lab.down()


def _shared(labs, topology):
    if topology not in labs:
        labs[topology] = Lab.up(topology, private=True)
    yield labs[topology]
    if labs[topology].faults():
        labs[topology].heal()
    labs[topology].allow()


@pytest.fixture
def tiny(_shared_labs):
    """A running `tiny` lab that tests share. Its counters are never reset; listed faults are healed after each test."""
    yield from _shared(_shared_labs, "tiny")


@pytest.fixture
def default(_shared_labs):
    """Likewise, the default fabric."""
    yield from _shared(_shared_labs, "default")
