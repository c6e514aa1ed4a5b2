"""FRR carries red's SIDs. The student adds blue, and a binding SID."""

from mrclab import Lab
from mrclab.teaching.api import Exercise, NotYet, Pick, Problems, attach_tenant, ping, restart_frr, shell

TABLES = {"red": 10, "blue": 20}
TIMEOUT_S = 60
DECAPSULATE = "fcbb:bb00:603:d6::"
ZEBRA = """segment-routing
 srv6
  locators
   locator vpn
    prefix fcbb:bb00:{own}:1::/64
"""
BGP = """router bgp 65000
 bgp router-id 10.255.0.{site}
 no bgp default ipv4-unicast
 coalesce-time 0
 neighbor {peer} remote-as 65000
 neighbor {peer} capability extended-nexthop
 neighbor {peer} timers connect 1
 segment-routing srv6
  locator vpn
 exit
 address-family ipv4 vpn
  neighbor {peer} activate
 exit-address-family
exit
router bgp 65000 vrf red
 bgp router-id 10.255.0.{site}
 address-family ipv4 unicast
  redistribute connected
  sid vpn export auto
  rd vpn export {site}:10
  rt vpn both 65000:10
  import vpn
  export vpn
 exit-address-family
exit
"""


def variant(pick: Pick) -> dict[str, object]:
    return {"target": f"65000:{pick(range(20, 1000))}", "function": f"b{pick(range(100, 1000))}"}


def set_up(lab: Lab, exercise: Exercise) -> None:
    for site in (1, 2):
        for tenant, table in TABLES.items():
            attach_tenant(lab, f"{tenant}{site}", f"pe{site}", tenant, table, f"10.0.{site}")
    shell(lab, "pe2", f"ip -6 route add {DECAPSULATE}/128 encap seg6local action End.DT6 table main dev sid")
    _start(lab, "", "")


def _start(lab: Lab, *additions: str) -> None:
    """Returns once each PE has a route to red's other site."""
    for site, own, peer in ((1, 601, "fd01:602:603::603"), (2, 603, "fd01:601:602::601")):
        bgpd = BGP.format(site=site, peer=peer) + additions[site - 1] + "\n"
        restart_frr(lab, f"pe{site}", zebra=ZEBRA.format(own=own), bgpd=bgpd)
    if not (_learns(lab, "pe1", "red", "10.0.2.0/24") and _learns(lab, "pe2", "red", "10.0.1.0/24")):
        raise NotYet("Red's sites have not learnt of each other. Do your files change more than blue?")


def _learns(lab: Lab, node: str, tenant: str, prefix: str, timeout_s: float = TIMEOUT_S) -> bool:
    deadline = lab.now() + timeout_s
    while not (found := "proto bgp" in shell(lab, node, f"ip route show vrf {tenant} {prefix}")):
        if lab.now() > deadline:
            break
        lab.sleep(0.2)
    return found


def _vpn(lab: Lab, exercise: Exercise) -> Problems:
    """Both tenants get a prefix that nobody could have known. Once red's has come, blue's has had the time to."""
    if not shell(lab, "pe1", "ip link show type vrf"):
        raise NotYet("The VRFs are gone, as after a heal. 'mrclab heal --undo' brings them back.")
    files, new = [exercise.read(f"pe{site}.conf") for site in (1, 2)], f"10.{exercise.random.randrange(1, 255)}.2"
    if exercise.notes.get("files") != files:
        exercise.notes["files"] = None
        _start(lab, *files)
        exercise.notes["files"] = files
    shell(lab, "blue2", f"ip address replace {new}.1/24 dev p0")
    shell(lab, "pe2", "\n".join(f"ip address replace {new}.254/24 dev {tenant}2" for tenant in ("blue", "red")))
    try:
        if not (_learns(lab, "pe1", "red", f"{new}.0/24") and _learns(lab, "pe1", "blue", f"{new}.0/24", 3)):
            raise NotYet(f"Site 2 got the new prefix {new}.0/24, and BGP did not bring it into blue's VRF on pe1.")
        result = ping(lab, "blue1", f"{new}.1", timeout_s=0.5)
        show = f"vtysh --vty_socket /run/mrclab/{lab.name}/frr/pe1 -c 'show bgp ipv4 vpn {new}.0/24'"
        if f"RT:{exercise.values['target']}" not in shell(lab, "pe1", show).split():
            yield f"Blue's routes do not carry the route target {exercise.values['target']}."
        elif result.problem or result.reached != "blue2":
            yield result.problem or f"blue1's ping reaches {result.reached}."
    finally:
        shell(lab, "blue2", f"ip address del {new}.1/24 dev p0")
        shell(lab, "pe2", "\n".join(f"ip address del {new}.254/24 dev {tenant}2" for tenant in TABLES))


def _binding(lab: Lab, exercise: Exercise) -> Problems:
    sid = f"fcbb:bb00:602:{exercise.values['function']}::"
    result = ping(lab, "a", "b", segments=[sid, "fcbb:bb00:806::"], timeout_s=0.5)
    if not any(node == "core" and behaviour.startswith("End.B6") for node, behaviour in result.behaviours):
        yield f"{sid} is no binding SID: the core puts no segments of its own on the packet."
    elif not result.delivered:
        yield f"A packet with the segment {sid} is lost at {result.lost_at}: {result.reason}."
    elif result.nodes != ["pe1", "core", "side", "pe2", "b"]:
        yield f"The packet goes {' > '.join(result.nodes)}, and not by side."


TASKS = {"vpn": _vpn, "binding": _binding}
