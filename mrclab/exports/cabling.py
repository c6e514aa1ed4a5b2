"""The cabling and the uSID plan as one table: a row for each link."""

from mrclab.model import addresses
from mrclab.model.layout import Layout, Port
from mrclab.templating import render


def cabling_csv(layout: Layout) -> str:
    def usid(port: Port) -> int:
        """What brings a packet to this end's node."""
        return layout.port_usid(port.node, port.link.plane) if port.node.kind == "host" else port.node.usid

    return render("cabling.csv.j2", layout=layout, usid=usid, prefix=addresses.usid_prefix)
