# `indoor-open`, trained on with all the data.
extends: indoor-open
start: indoor-open
rehearsal: 0  # its own simulated clouds have true labels

sources:
  s3dis:
    train: [indoor/train/*.laz]
    validation: [indoor/train/Area_6_office_11.laz, indoor/train/Area_6_office_30.laz]
    test: [indoor/test/*.laz]
    weight: 5
    rescans: {count: 400, ground: [floor], weight: 3}
    longest: &single {table: 3.0, bookcase: 2.4, chair: 1.3}
    labels:
      classification: &thirteen
        {0: null, 1: ceiling, 2: floor, 3: wall, 4: beam, 5: column, 6: window, 7: door, 8: table,
         9: chair, 10: sofa, 11: bookcase, 12: board, 13: clutter}
  s3dis_other_areas:
    test: [indoor/other_areas/*.laz]
    labels: {classification: *thirteen}
  nyu:
    train: [nyu/train/*.laz]
    validation: ["nyu/train/0[27]*.laz"]  # whole homes
    test: [nyu/test/*.laz]
    weight: 24
    longest: *single
    partly_seen: [table, chair, sofa, bookcase, person]
    labels:
      classification: *thirteen
      nyu40: {31: person}

augmentation:
  paste: {chair: 0.7, sofa: 0.3, table: 0.2, person: 0.5}

steps: {cnn: 60000, localizer: 40000, rnn: 3000}
learning_rate: 0.006
weight_decay: 0.08
drop_path: 0.2
