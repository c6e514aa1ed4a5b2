version: 1
part: 3
position: 6
