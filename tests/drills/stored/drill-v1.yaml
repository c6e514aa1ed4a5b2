# Format version 1, with every key that it has. Every later release must read this file: never edit it.
version: 1
claim: Every part of the format works.
published: Nothing was published.
topology: {planes: 2, leaves: 2, spines: 2, hosts_per_leaf: 2}
set: {link_rate: 5mbit}
seed: 7
duration: 6s
traffic:
  - {name: job, write: [h0, h2], transport: mrc, qps: 1, evs: 4, congestion_control: nscc}
  - {name: pinned, write: [h3, h1], size: 64KiB, pin: [p1-spine0, 257], at: 1rtt, for: 5s}
  - {incast: [h1, h2], to: h3, size: 16KiB}
  - {name: ring, allreduce: [h1, h3], size: 16KiB, iterations: 2, compute: 100ms}
  - {allgather: [h1, h3], size: 16KiB, iterations: 1}
  - {alltoall: [h1, h3], size: 16KiB, iterations: 1}
  - {sendrecv: [h1, h3], size: 16KiB, iterations: 1, transport: roce}
  - {bursts: [h1, h3], size: 16KiB, iterations: 2, gap: 1rtt, concurrency: [2, 1]}
timeline:
  - {at: 2s, fault: loss, target: "p0-leaf0:spine1", value: 100%, one_way: true}
  - {at: 3.5s, heal: "p0-spine1:leaf0"}
  - {at: 2s, fault: rate, target: ["h1:p0", "h1:p1"], value: 4mbit, every: 0.5s, for: 1s}
  - {at: 4s, random: [down, loss 1%], among: [h1, h3], count: 2, every: 0.2s, for: 0.2s}
  - {at: 4s, deny: p1-spine1, for: 1s}
  - {at: 5.2s, deny: [p1-spine0]}
  - {at: 5.6s, allow: all}
expect:
  - {metric: retired_evs, of: job, target: p0-spine1, during: [2s, 5s], at_least: 1, at_most: 1, label: retired}
  - {metric: steps, of: ring, at_least: 2}
  - {metric: link_use, target: "p0-leaf0:spine1", during: [3.2s, 3.5s], against: {during: [1s, 2s]}, at_most: 50%}
report:
  - {metric: goodput, of: job, label: goodput}
