"""What a NIC needs of Linux: packet sockets, the worker process, and the Unix socket that carries verbs."""
