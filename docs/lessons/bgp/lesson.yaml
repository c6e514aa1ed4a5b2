version: 1
part: 2
position: 4
needs_seg6: true
