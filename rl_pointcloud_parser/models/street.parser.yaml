# `street-open`, trained on with all the data.
extends: street-open
start: street-open
rehearsal: 0  # its own simulated clouds have true labels

sources:
  kitti:
    train: [kitti/train/*/*.laz]
    validation: [kitti/train/06/*.laz, kitti/train/10/*.laz]
    test: [kitti/test/*/*.laz]
    weight: 5
    spinning: true
    rescans: {count: 272, ground: &ground [road, sidewalk, terrain], neighbours: 2, weight: 1.5}
    partly_seen: &moving [car, large_vehicle, two_wheeler, person]
    labels: &kitti_labels
      classification:
        {0: null, 1: car, 2: two_wheeler, 3: two_wheeler, 4: large_vehicle, 5: large_vehicle,
         6: person, 7: two_wheeler, 8: two_wheeler, 9: road, 10: road, 11: sidewalk,
         12: [road, sidewalk, terrain], 13: building, 14: fence, 15: vegetation, 16: vegetation,
         17: terrain, 18: pole, 19: pole}
  kitti_extra:
    train: [outdoor/train/semantickitti_extra/*/*.laz]
    weight: 0.4
    spinning: true
    partly_seen: *moving
    labels: *kitti_labels
  kitti_object:
    train: [outdoor/train/kitti_object/*/*.laz]
    validation: ["outdoor/train/kitti_object/*_00[39][169]/*.laz"]
    weight: 2.5
    spinning: true
    boxes:
      {Car: car, Van: car, Truck: large_vehicle, Tram: large_vehicle, Pedestrian: person,
       Person_sitting: person, Cyclist: two_wheeler, Misc: null}
    labels:
      classification:
        {0: null, 1: car, 2: car, 3: large_vehicle, 4: large_vehicle, 5: person, 6: person,
         7: two_wheeler, 8: null,
         9: [road, sidewalk, terrain, vegetation, building, fence, pole, clutter, two_wheeler]}
  nuscenes:
    train: [nuscenes/train/*/*.laz]
    validation: [nuscenes/train/scene-1100/*.laz, nuscenes/train/scene-0757/*.laz]
    test: [nuscenes/test/*/*.laz]
    weight: 6
    spinning: true
    rescans: {count: 240, ground: *ground, neighbours: 6, weight: 1}
    boxes:
      {car: car, truck: large_vehicle, bus: large_vehicle, trailer: large_vehicle,
       construction_vehicle: large_vehicle, bicycle: two_wheeler, motorcycle: two_wheeler,
       pedestrian: person, barrier: null, traffic_cone: null}
    labels:
      classification:
        {0: null, 1: [fence, clutter], 2: two_wheeler, 3: large_vehicle, 4: car, 5: large_vehicle,
         6: two_wheeler, 7: person, 8: clutter, 9: large_vehicle, 10: large_vehicle, 11: road,
         12: [road, sidewalk, terrain], 13: sidewalk, 14: terrain,
         15: [building, fence, pole, clutter], 16: vegetation}
  nuscenes_extra:
    train: [outdoor/train/nuscenes_extra/*/*.laz]
    weight: 1.2
    spinning: true
    labels_only: true
    labels:
      classification:
        {0: null, 1: road, 2: sidewalk, 3: [building, fence, pole, clutter],
         4: [fence, pole, clutter], 5: [vegetation, terrain], 6: person, 7: two_wheeler, 8: car,
         9: large_vehicle, 10: large_vehicle}
  # Sensors that training never sees.
  oakland:
    test: [oakland/*.laz]
    labels_only: true
    labels:
      classification:
        {0: null, 1: null, 2: null, 3: null, 4: null, 5: null, 6: null, 7: null, 8: null, 9: pole,
         10: null, 11: null, 12: null, 13: pole, 14: null, 15: null, 16: pole, 17: pole, 18: null,
         19: null, 20: null, 21: null, 22: pole, 23: null, 24: null, 25: null, 26: null, 27: null,
         28: null, 29: road, 30: null, 31: null, 32: sidewalk, 33: null, 34: vegetation,
         35: terrain, 36: vegetation, 37: vegetation, 38: vegetation, 39: vegetation,
         40: vegetation, 41: building, 42: building, 43: null, 44: null, 45: null, 46: null,
         47: null, 48: fence, 49: fence, 50: null, 51: null, 52: building, 53: null, 54: null,
         55: person, 56: car, 57: null, 58: null}
  argoverse:
    test: [outdoor/test/av2/*/*.laz]
    boxes:
      {REGULAR_VEHICLE: car, LARGE_VEHICLE: large_vehicle, BUS: large_vehicle,
       BOX_TRUCK: large_vehicle, TRUCK: large_vehicle, TRUCK_CAB: large_vehicle,
       VEHICULAR_TRAILER: large_vehicle, BICYCLE: two_wheeler, MOTORCYCLE: two_wheeler,
       PEDESTRIAN: person, STROLLER: null, BOLLARD: null, SIGN: null, CONSTRUCTION_CONE: null}
    labels:
      classification:
        {0: null, 1: car, 2: large_vehicle, 3: large_vehicle, 4: large_vehicle, 5: large_vehicle,
         6: large_vehicle, 7: large_vehicle, 8: two_wheeler, 9: two_wheeler, 10: person,
         11: [person, clutter], 12: [pole, clutter], 13: [pole, clutter], 14: clutter,
         15: &background [road, sidewalk, terrain, vegetation, building, fence, pole, clutter],
         16: road, 17: *ground}
  ddad:
    test: [outdoor/test/ddad/*/*.laz]
    boxes: {Car: car, Bus/RV/Caravan: large_vehicle, Person: person, Truck: null}
    labels:
      classification:
        {0: null, 1: person, 2: [car, large_vehicle], 3: car, 4: large_vehicle, 5: two_wheeler,
         6: null, 7: large_vehicle, 8: large_vehicle, 9: two_wheeler, 10: large_vehicle,
         11: *background}

libraries:
  - file: objects/sydney.npz
    splits: [1, 2, 3]
    labels:
      {car: car, 4wd: car, ute: car, pedestrian: person, bus: large_vehicle, truck: large_vehicle,
       excavator: large_vehicle, trailer: large_vehicle, bicycle: two_wheeler, biker: two_wheeler,
       cyclist: two_wheeler, scooter: two_wheeler, traffic_sign: pole, traffic_lights: pole,
       pole: pole, post: pole, bench: clutter, trash: clutter, ticket_machine: clutter}

augmentation:
  low_view: 0.15

steps: {cnn: 60000, localizer: 45000, rnn: 3000}
learning_rate: 0.005
drop_path: 0.2
