# The shipped `tabletop` descriptor: from the simulator alone, so that it allows commercial use.
# Folders are relative to `rlpp train --data`.
kind: descriptor

simulated:
  - {place: tabletop, count: 260, scans: 6, weight: 5, labels: {object: object}}

scanned:
  - meshes: {meshes/small/*.ply: null}
    count: 900
    scans: 6
    distance: [0.4, 1.3]
    height: [0.25, 1.0]
    camera: 1
    weight: 1

# A thing on a table is known for itself, in any pose, and mostly by its colours.
variation: {seen_again: 0.15, colourless: 0.1, recoloured: 0.85}
false_names: 0.0015
kind_share: 0.05
pairs: 128
unit: 0.15
width: 1.5
steps: 12000
learning_rate: 0.006
