version: 1
claim: Two jobs with experts, scattered over the same 131,072 GPUs, slow each other by under 1%.
published: OpenAI's announcement of MRC remarks that jobs which share a cluster do not slow each other.
topology: supercomputer
duration: 40s
traffic:
  - name: first
    job: &job {model: deepseek-v3, gpu: h800, pp: 16, dp: 4096, ep: 64, sequence: 4096, microbatches: 8}
    placement: scattered
  - {name: second, job: *job, placement: scattered, at: 10s}
expect:
  - {metric: step_time, of: first, during: [10s, 40s], against: {during: [0s, 10s]}, at_most: 101%, label: step time against alone}
report:
  - {metric: exposed_communication, of: first, during: [0s, 10s], label: exposed communication}
control: {set: {spines: 32}}   # an eighth of the uplinks
