version: 1
part: 4
position: 4
