version: 1
claim: A synchronous job keeps its step time while leaf-spine links flap and four spines reboot in turn.
published: Several links flapped each minute, and four T1s were rebooted during one job, with no measurable effect on it.
duration: 70s
traffic:
  - {name: job, allreduce: [h0, h2, h4, h6, h1, h3, h5, h7], size: 64MiB}
timeline:
  - {at: 27s, random: [flap 1s/5s], among: uplinks, count: 4, every: 1.5s}
  - {at: 29s, fault: reboot, target: [p0-spine0, p2-spine1, p4-spine2, p6-spine3], value: 6s, every: 10s}
expect:
  - {metric: bus_bandwidth, during: [0s, 27s], at_least: 85%, label: bus bandwidth before}
  - {metric: step_time, during: [24s, 70s], against: {during: [0s, 27s]}, at_most: 105%, label: median step time against before}
  - {metric: retired_evs, at_least: 32}   # each reboot takes a path from each of the eight QPs
  - {metric: wrongly_retired_evs, at_most: 0}
report:
  - {metric: worst_step_time, during: [24s, 70s], against: {during: [0s, 27s]}, label: worst}
