version: 1
claim: An optic loses ever more of its large frames. When its port has counted enough drops it is drained, and the losses end.
topology: two-pairs
set: {retire: false}   # so that the NICs do not leave the link by themselves
duration: 16s
traffic:
  - {name: job, permutation: all}
timeline:
  - at: 1s
    fault: loss
    target: "p0-leaf0:spine1"
    value: 1%
    ramp: {to: 30%, over: 10s}
    match: {size: [1000, 9000]}
  - {at: 1s, deny: "p0-leaf0:spine*", when: {metric: drops, at_least: 50, window: 2s}}
expect:
  - {metric: losses, during: [1s, 12s], at_least: 20, label: packets lost while it degrades}
  - {metric: losses, during: [12s, 16s], at_most: 0, label: once it is drained}
  - {metric: link_use, target: "p0-leaf0:spine1", during: [12s, 16s], at_most: 1%, label: load on the bad link}
  - {metric: link_use, target: "p0-leaf0:spine0", during: [12s, 16s], at_least: 50%, label: on the good one}
control: {without: denials}
