# `street` from the simulator alone, with no data to fetch.
extends: street-open
sources: {pandaset: null, pandaset_boxes: null, ika: null, people: null}
simulated:
  - {place: street, count: 1000, validation: 20, margins: {person: 0.08}}
  - {place: yard, count: 300, weight: 0.3, margins: {person: 0.08}}
minutes: 60
