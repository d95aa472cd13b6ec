# The shipped `tabletop` descriptor: from the simulator alone, so that it allows commercial use.
# Folders are relative to `rlpp train --data`.
kind: descriptor

simulated:
  - {place: tabletop, count: 300, weight: 1, labels: {object: object}}

scanned:
  - meshes: {meshes/small/*.ply: null}
    count: 1800
    scans: 6
    distance: [0.4, 1.3]
    height: [0.25, 1.0]
    camera: 1
    weight: 2

kind_share: 0.5
unit: 0.15
width: 1.5
steps: 8000
learning_rate: 0.006
