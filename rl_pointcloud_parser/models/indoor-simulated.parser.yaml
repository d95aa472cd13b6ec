# `indoor` from the simulator alone, with no data to fetch.
extends: indoor-open
sources: {people: null}
simulated:
  - {place: room, count: 500, validation: 20, weight: 4}
  - {place: hall, count: 150}
  - {place: warehouse, count: 100}
minutes: 60
