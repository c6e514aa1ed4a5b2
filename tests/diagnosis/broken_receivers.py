"""The example receiver with one rule left out. The argument names the case that should notice."""

import sys

from receiver import Receiver

FLAWS = {
    "damaged": {"is_intact": lambda self, inner: True},
    "duplicate": {"is_duplicate": lambda self, arrival: False},
    "beyond-window": {"is_beyond_window": lambda self, arrival: False},
    "wrong-key": {"region_for": lambda self, qp, key: next(r for k, r in self.regions.items() if k[0] is qp.client)},
    "trimmed": {"on_stub": lambda self, arrival, reason: None},
}
type("Broken", (Receiver,), FLAWS[sys.argv[1]])().serve()
