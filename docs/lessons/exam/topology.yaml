version: 1
hosts: [a, b, red1, red2]
switches: [r1, r2, r3, r4, r5, r6, r7, r8]
links: [
  [a, r1], [r1, r2], [r1, r3], [r1, r4], [r1, r5], [r2, r6], [r3, r6], [r4, r6], [r5, r6], [r6, b],
  [r6, r7], [red1, r7], [r7, r8], [r8, red2],
]
numbered: true
