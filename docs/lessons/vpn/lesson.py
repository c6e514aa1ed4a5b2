"""The set-up and the check of the lesson `vpn`."""

from mrclab import Lab
from mrclab.teaching.api import Exercise, Pick, Problems, attach_tenant, ping, shell

_TABLES = {"red": 10, "blue": 20}


def variant(pick: Pick) -> dict[str, object]:
    return {"net": f"10.{pick(range(200))}"}


def set_up(lab: Lab, exercise: Exercise) -> None:
    for site in (1, 2):
        for tenant, table in _TABLES.items():
            attach_tenant(lab, f"{tenant}{site}", f"pe{site}", tenant, table, f"{exercise.values['net']}.{site}")


def check(lab: Lab, exercise: Exercise) -> Problems:
    if not shell(lab, "pe1", "ip link show type vrf"):
        yield "The VRFs are gone, as after a heal. 'mrclab heal --undo' brings them back, or start the lesson again."
        return
    address = f"{exercise.values['net']}.2.1"
    for tenant in _TABLES:
        result = ping(lab, f"{tenant}1", address, timeout_s=0.5)
        if result.delivered and result.reached != f"{tenant}2":
            yield f"{tenant}1's ping for {address} reaches {result.reached}, which is not its own other site."
        elif result.problem or result.reply is None:
            yield str(result.problem)
        elif any(hop.headers[0].version == 4 for hop in result.hops + result.reply.hops if hop.node == "core"):
            yield f"{tenant}'s packets cross the core as plain IPv4. The core must know nothing of the tenants."
