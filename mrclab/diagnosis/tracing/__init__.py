"""The parts of `mrclab.teaching.trace`.

Taps show where a packet went. `legs` turns what they saw into hops, `routing` explains each hop from its node's own
routes, with the SRv6 behaviours of `srv6`, and `losses` says why a packet went no further.
"""
