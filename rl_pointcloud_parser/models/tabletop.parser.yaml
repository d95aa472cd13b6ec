# The shipped `tabletop` model: from the simulator alone, so that it allows commercial use.
# Folders are relative to `rlpp train --data`.
model:
  background: [table, wall]
  objects: [object]
  voxel_size: 0.01
  ground_cell: 0.08
  vote_cell: 1.5
  min_voxels: 8
  min_score: 0.1  # the best object F1 in validation
  hidden: [64, 64, 96, 192, 256]
  depths: [1, 1, 2, 2, 1]

sources:
  osd:  # its terms are not stated, so it is never trained on
    validation: [tabletop/train/*.laz]
    test: [tabletop/test/*.laz]
    labels:
      classification: {0: null, 1: table, 2: object}

simulated:
  - {place: tabletop, count: 1200, meshes: [meshes]}

augmentation: {crop_voxels: 7000, scale: 0.2, thin: 0.3, bare: 0.25}

steps: {cnn: 5000, localizer: 8000, rnn: 1000}
batch_voxels: 20000
learning_rate: 0.008
drop_path: 0.05
