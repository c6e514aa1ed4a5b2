version: 1
claim: A NIC's own transceiver takes all eight ports. Its QPs wait out a short flap, and fail in a long one.
published: The MRC paper says that such a flap is rare, and that the NIC's QPs fail.
topology: two-pairs
duration: 22s
traffic:
  - {name: job, write: [h0, h2]}
  - {name: others, permutation: [h1, h3]}
timeline:
  - {at: 2s, fault: down, target: h2, for: 1s}
  - {at: 8s, fault: down, target: h2, for: 13s}   # longer than a QP's retries
expect:
  - {metric: longest_stall, of: job, during: [1s, 7s], at_least: 0.9s, at_most: 2.5s, label: stop in the short flap}
  - {metric: goodput, of: job, during: [6s, 8s], at_least: 88%, label: after it}
  - {metric: failures, of: job, at_least: 1, label: QPs failed in the long flap}
  - {metric: goodput, of: others, during: [2s, 22s], at_least: 90%, label: the other hosts}
control: {without: faults}
