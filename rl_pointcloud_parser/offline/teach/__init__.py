"""From a recording and a few named objects to a model with a new class.

scans -> views -> things -> likeness -> model-labelled clouds -> fine-tuning
"""
