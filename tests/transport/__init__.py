"""The transport in virtual time: no root, no sockets, no clock."""
