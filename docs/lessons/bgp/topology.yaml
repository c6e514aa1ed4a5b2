version: 1
hosts: [red1, blue1, red2, blue2, a, b]
switches: [pe1, core, pe2, side]
links: [
  [red1, pe1], [blue1, pe1], [a, pe1], [pe1, core], [core, pe2], [core, side], [side, pe2],
  [pe2, red2], [pe2, blue2], [pe2, b],
]
numbered: true
