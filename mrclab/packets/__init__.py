"""Reading and making packets: capture files, a decoder, scapy layers (`layers`) and a Wireshark dissector.

None of it uses the NIC's codec. It is a second reading of the protocol, and the tests hold the two against each other.
"""

from pathlib import Path

DISSECTOR = Path(__file__).with_name("mrc.lua")
