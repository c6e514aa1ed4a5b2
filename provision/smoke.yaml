# Run by install.sh on the seg6 data plane. The delay shows that the kernel has netem.
version: 1
claim: This machine forwards by uSID, and a write on it survives a delayed link and a dead spine.
topology: tiny
set: {link_rate: 4mbit}
duration: 9s
traffic:
  - {name: job, write: [h0, h1]}
timeline:
  - {at: 1s, fault: delay, target: "p1-leaf0:spine0", value: 5ms}
  - {at: 2s, fault: blackhole, target: p0-spine1}
expect:
  - {metric: goodput, during: [5s, 9s], at_least: 60%}
  - {metric: retired_evs, at_least: 1}
  - {metric: corrupt_bytes, at_most: 0}
