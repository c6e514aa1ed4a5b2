"""Finding what is wrong with a fabric from the packets that cross it. Nothing here reads the list of faults."""
