"""Programs one node of the fabric in the kernel, and then leaves: no process runs in a switch.

Functions that speak netlink act on the network namespace that the calling thread is in.
"""
