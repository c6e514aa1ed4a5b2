"""What `mrclab plan` works out: the switches and cables of a real cluster, and a topology of it."""
