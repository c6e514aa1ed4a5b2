"""What a port counts."""

from typing import NamedTuple


class PortCounters(NamedTuple):
    """Totals since the lab came up, but for `queue_bytes` and `held_bytes`. Bytes are whole Ethernet frames."""

    queue_bytes: int  #: the data that is waiting in its queue now
    tx_packets: int  #: the packets that the port accepted for sending
    tx_bytes: int  #: their bytes
    rx_packets: int  #: the packets that arrived
    rx_bytes: int  #: their bytes
    marks: int  #: the packets that it marked with ECN
    trims: int  #: the packets that it trimmed
    queue_drops: int  #: the packets that found the data queue full, and could not be trimmed
    # The next three are the fault injector's own account. Nothing that diagnoses the fabric may read them.
    link_drops: int  #: the packets that an injected fault dropped on their way to this port
    transit_drops: int  #: those that it dropped after they had arrived at a switch
    corrupted: int  #: those that it damaged
    queue_peak_bytes: int  #: the most data that has waited in the queue
    busy_ns: int  #: the time for which data was waiting
    due_ns: int  #: how long it would have waited under a shaper that is never late
    tx_local: int = 0  #: of `tx_packets`, those that no switch forwards: link-local, multicast or not IPv6
    rx_local: int = 0  #: the same of `rx_packets`
    # The rest are for PFC.
    held_bytes: int = 0  #: with PFC, what came in by this port, and is in its switch's buffer now
    pauses_sent: int = 0  #: the PFC frames sent that pause the neighbour, repeats included
    pauses_received: int = 0  #: those that arrived
    paused_ns: int = 0  #: the time for which this port was told not to send
    watchdog_trips: int = 0  #: how often the PFC watchdog dropped its queue
    pause_lag_ns: int = 0  #: by how much the process that pauses for it was later than the headroom allows for
