"""The pure model of a lab: topology, names, addresses and units. Nothing here touches the kernel."""
