"""`mrclab demo`: one write, through a silent switch and a dead NIC port, and back to health."""
