version: 1
claim: Every spine is drained, rebooted and put back in turn under full load, and no packet is lost.
topology: two-racks
duration: 28s
traffic:
  - {name: job, permutation: all}
timeline:
  - {at: 1s, deny: "p*-spine*", for: 2.6s, every: 3s}
  - {at: 2s, fault: reboot, target: "p*-spine*", value: 1s, every: 3s}
expect:
  - {metric: losses, at_most: 0, label: packets lost}
  - {metric: retired_evs, at_most: 0}
  - {metric: injected_faults, at_least: 8, label: spines rebooted}
  # One spine of a plane's four is away at a time: 3/4 of the 96.7% that headers leave is 72.5%.
  - {metric: goodput, during: [1s, 25s], at_least: 65%, label: goodput during the upgrade}
  - {metric: goodput, during: [26s, 28s], at_least: 88%, label: afterwards}
control: {without: denials}
