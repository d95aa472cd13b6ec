# The shipped `indoor-open` model: only data whose terms allow commercial use.
# Folders are relative to `rlpp train --data`.
model:
  background: [ceiling, floor, wall]
  objects: [beam, column, window, door, table, chair, sofa, bookcase, board, person, clutter]
  voxel_size: 0.05
  ground_cell: 0.4
  vote_cell: 4
  vote_cells: {person: 2.5}
  min_voxels: 8
  min_score: 0.02  # just under the lowest score of a person within 5 m, in validation

sources:
  people:  # all in one forecourt, so they are only pasted
    train: [people/*.laz]
    weight: 0
    partly_seen: [person]
    labels:
      classification: {0: null, 1: person, 2: null, 3: null, 4: null}

simulated:
  - {place: room, count: 2200, validation: 30, weight: 7, meshes: &meshes [meshes, bodies]}
  - {place: hall, count: 450, validation: 10, weight: 1.6, meshes: *meshes}
  - {place: warehouse, count: 200, validation: 6, weight: 0.7, meshes: *meshes}

augmentation:
  crop_voxels: 12000
  scale: 0.12
  aligned: 0.5
  mix: 0.15
  thin: 0.3
  bare: 0.25
  omit: {ceiling: 0.15, floor: 0.1}
  paste: {person: 2}
  paste_on: [floor]

steps: {cnn: 20000, localizer: 30000, rnn: 1500}
batch_voxels: 20000
learning_rate: 0.008
drop_path: 0.1
