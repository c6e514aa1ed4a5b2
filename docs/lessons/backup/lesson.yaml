version: 1
part: 2
position: 5
needs_seg6: true
needs_srv6_features: [ua]
