import pytest

from mrclab import Lab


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
