# The shipped `street-open` model: only data whose terms allow commercial use.
# Folders are relative to `rlpp train --data`.
model:
  background: [road, sidewalk, terrain, vegetation, building, fence]
  objects: [pole, car, large_vehicle, two_wheeler, person, clutter]
  voxel_size: 0.2
  ground_cell: 1.6
  vote_cells: {person: 0.8, two_wheeler: 1.2}
  min_voxels: 3
  min_score: 0.05  # just under the lowest score of a person within 10 m, in validation
  hidden: [32, 64, 96, 192, 320]
  depths: [1, 1, 1, 2, 2]
  plain_skips: true

sources:
  pandaset:
    train: [outdoor/train/pandaset/*/*.laz]
    weight: 1.2
    spinning: true
    boxes: &pandaset_boxes
      {Car: car, Bus: large_vehicle, Medium-sized Truck: large_vehicle, Semi-truck: large_vehicle,
       Towed Object: large_vehicle, Other Vehicle - Construction Vehicle: large_vehicle,
       Tram / Subway: large_vehicle, Bicycle: two_wheeler, Motorcycle: two_wheeler,
       Motorized Scooter: two_wheeler, Other Vehicle - Pedicab: two_wheeler, Pedestrian: person,
       Pedestrian with Object: person, Pickup Truck: null, Emergency Vehicle: null,
       Other Vehicle - Uncommon: null, Personal Mobility Device: null, Animals - Other: null,
       Cones: null, Pylons: null, Signs: null, Construction Signs: null, Road Barriers: null,
       Temporary Construction Barriers: null}
    labels: &pandaset_labels
      classification:
        {0: null, 1: null, 2: null, 3: null, 4: null, 5: vegetation, 6: [terrain, sidewalk, road],
         7: road, 8: road, 9: road, 10: road, 11: sidewalk, 12: [road, sidewalk], 13: car,
         14: [car, large_vehicle], 15: large_vehicle, 16: large_vehicle, 17: large_vehicle,
         18: two_wheeler, 19: large_vehicle, 20: [car, large_vehicle], 21: two_wheeler,
         22: [car, large_vehicle], 23: large_vehicle, 24: [two_wheeler, person, clutter],
         25: two_wheeler, 26: two_wheeler, 27: large_vehicle, 28: large_vehicle, 29: large_vehicle,
         30: person, 31: person, 32: null, 33: clutter, 34: [pole, clutter], 35: [fence, clutter],
         36: [pole, clutter], 37: clutter, 38: [pole, clutter], 39: [fence, clutter], 40: clutter,
         41: building, 42: [building, fence, pole, clutter],
         43: [road, sidewalk, terrain, vegetation, building, fence, pole, clutter]}
  pandaset_boxes:
    train: [outdoor/train/pandaset_boxes/*/*.laz]
    validation: [outdoor/train/pandaset_boxes/drive06/*.laz]
    weight: 0.8
    spinning: true
    boxes: *pandaset_boxes
    labels: *pandaset_labels
  ika:  # labelled from a camera, so labels bleed over edges
    train: [outdoor/train/ika/*/*.laz]
    validation: [outdoor/train/ika/2020/*.laz]
    weight: 1.2
    labels_only: true
    labels:
      classification:
        {0: null, 1: road, 2: sidewalk, 3: [building, fence], 4: [pole, fence, clutter],
         5: [vegetation, terrain], 6: [person, two_wheeler], 7: two_wheeler, 8: car,
         9: large_vehicle, 10: large_vehicle}
  people:  # all in one forecourt, so they are only pasted
    train: [people/*.laz]
    weight: 0
    partly_seen: [person]
    labels:
      classification: {0: null, 1: person, 2: null, 3: null, 4: null}

simulated:
  - place: street
    count: 2000
    validation: 20
    weight: 6
    meshes: &meshes [meshes, bodies]
    margins: &margins {person: 0.08, two_wheeler: 0.04, car: 0.04, large_vehicle: 0.08}
  - {place: yard, count: 600, validation: 10, weight: 1.6, meshes: *meshes, margins: *margins}

augmentation:
  crop_voxels: 8000
  scale: 0.07
  mix: 0.4
  warp: 0.3
  low_view: 0.3
  lift: {sidewalk: [-0.05, 0.07], terrain: [-0.08, 0.1]}
  omit: {vegetation: 0.08, building: 0.1, car: 0.05}
  paste: {person: 2, two_wheeler: 1.5, large_vehicle: 0.4, car: 1.5, pole: 1.5, clutter: 0.5}
  paste_on: [road, sidewalk, terrain]

steps: {cnn: 16000, localizer: 25000, rnn: 1500}
batch_voxels: 20000
learning_rate: 0.008
weight_decay: 0.1
drop_path: 0.1
