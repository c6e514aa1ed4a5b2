version: 1
claim: At the same failure rates, a job on 131,072 GPUs has under half the effective time of the same job on 1,024.
published: OpenAI's announcement of MRC says that a large synchronous job amplifies failures.
topology: supercomputer
set: {leaves: 576}   # room for all three, and for spares
duration: 30d
traffic:
  - &job
    name: on-1024
    job: {model: llama3-405b, gpu: h100, tp: 8, pp: 16, dp: 8, sequence: 8192, microbatches: 16}
    checkpoint: {every: 30min, takes: 100s}
    restart: 10min
  - {<<: *job, name: on-8192, job: {model: llama3-405b, gpu: h100, tp: 8, pp: 16, dp: 64, sequence: 8192, microbatches: 16}}
  - {<<: *job, name: on-131072, job: {model: llama3-405b, gpu: h100, tp: 8, pp: 16, dp: 1024, sequence: 8192, microbatches: 16}}
timeline:
  - {at: 0s, failures: published}
expect:
  - {metric: effective_time, of: on-131072, against: {of: on-1024}, at_most: 50%, label: against the smallest}
report:
  - {metric: effective_time, of: on-1024, label: "effective on 1,024"}
  - {metric: effective_time, of: on-8192, label: "on 8,192"}
  - {metric: effective_time, of: on-131072, label: "on 131,072"}
  - {metric: network_cost, of: on-1024, label: "lost to the network on 1,024"}
  - {metric: network_cost, of: on-8192, label: "on 8,192 GPUs"}
  - {metric: network_cost, of: on-131072, label: "on 131,072 GPUs"}
control: {without: faults}
