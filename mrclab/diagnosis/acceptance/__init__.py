"""The staged acceptance test: hosts, then racks, then the whole fabric."""
