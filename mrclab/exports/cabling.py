"""The cabling and the uSID plan as one table: a row for each link."""

from mrclab.model import addresses
from mrclab.model.layout import Layout, Port
from mrclab.templating import render


def cabling_csv(layout: Layout) -> str:
    def usid(port: Port) -> int:
        return layout.usid(port.node, port.link.plane)

    return render("cabling.csv.j2", layout=layout, usid=usid, prefix=addresses.usid_prefix)
