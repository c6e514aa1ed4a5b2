"""One MRC NIC.

`nic.Nic` is the transport: a state machine that takes frames and the time, and returns frames and its next
deadline. `worker` is the process that gives it sockets and a clock, and `verbs` is what applications call.
"""
