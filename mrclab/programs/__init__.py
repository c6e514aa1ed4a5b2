"""Distributed programs in a lab's hosts: starting their processes, and the collectives between them."""
