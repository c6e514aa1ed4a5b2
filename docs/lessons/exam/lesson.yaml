version: 1
part: 4
position: 5
needs_seg6: true
