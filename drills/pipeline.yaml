version: 1
claim: A job with tensor, pipeline and data parallelism makes its steps at nearly the same pace while a spine is silent.
topology: two-racks
set: {gpus_per_server: 2}
duration: 20s
traffic:
  - name: gpt
    job: {model: {layers: 8, hidden: 2048, heads: 16, vocabulary: 32000}, tp: 2, pp: 2, dp: 2, sequence: 2048, batch: 8}
    shrink: 150
timeline:
  - {at: 8s, fault: blackhole, target: p0-spine1}
expect:
  - {metric: step_time, during: [10s, 20s], against: {during: [0s, 8s]}, at_most: 110%, label: step time against before}
  - {metric: retired_evs, at_least: 1}
report:
  - {metric: exposed_communication, during: [0s, 8s], label: exposed communication}
control: {set: {retire: false}}
