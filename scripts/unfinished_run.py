"""Keep a long run's checkpoint in `unfinished/`, in files of under 5 MB, or take it from there.

    python scripts/unfinished_run.py keep runs/street
    python scripts/unfinished_run.py take runs/street
    rlpp train street --data DATA -o runs/street

The optimisers' states are kept in bfloat16, and the best weights so far are not kept. Delete the
folder and this script when the runs have shipped.
"""

import sys
from pathlib import Path

from rl_pointcloud_parser.models.files import read_model, write_model

KEPT = Path(__file__).parents[1] / "unfinished"
CHECKPOINT = "cnn.checkpoint.safetensors"


def keep(run):
    progress, tensors = read_model("checkpoint", run / CHECKPOINT)
    weights = {key: t for key, t in tensors.items() if key.startswith("model/")}
    states = {key: t.bfloat16() if t.dim() else t for key, t in tensors.items() if key[0].isdigit()}
    for part, own in (("weights", weights), ("optimisers", states)):
        path = KEPT / f"{run.name}.{part}.safetensors"
        write_model(path, "checkpoint", progress | {"score": None}, own)
    print(run.name, progress)


def take(run):
    tensors = {}
    for part in ("weights", "optimisers"):
        progress, own = read_model("checkpoint", KEPT / f"{run.name}.{part}.safetensors")
        tensors |= {key: tensor.float() for key, tensor in own.items()}
    write_model(run / CHECKPOINT, "checkpoint", progress, tensors)


if __name__ == "__main__":
    {"keep": keep, "take": take}[sys.argv[1]](Path(sys.argv[2]))
