"""`rlpp train` and `rlpp evaluate` for a descriptor's recipe."""

from pathlib import Path

from ...descriptor.descriptor import Descriptor, save_descriptor
from ...errors import InputError
from ...models.files import choose_device
from ..loop import Budget, is_leader
from ..recipe import read_recipe
from .batches import Batches
from .metrics import score
from .objects import gather
from .recipe import DescriptorRecipe
from .trainer import Trainer


def train(
    recipe: Path, data: Path, out: Path, minutes: float | None, steps: int | None, device: str
) -> Path:
    """Train in the folder `out`, going on from its checkpoint, and give the model's file."""
    settings, where = read_recipe(recipe, DescriptorRecipe), choose_device(device)
    budget = Budget(minutes, settings.steps if minutes is None and steps is None else steps)
    batches = Batches(gather(settings, data, "train").values(), settings.growth, settings.variation)
    trainer = Trainer(settings, batches, where)
    trainer.run(budget, out / "descriptor.checkpoint.safetensors")
    path = out / f"{recipe.name.split('.')[0]}.descriptor.safetensors"
    if is_leader():
        save_descriptor(path, trainer.network, trainer.thresholds())
    return path


def evaluate(
    recipe: Path, data: Path, model: str, device: str, split: str = "test"
) -> dict[str, float]:
    """Each source's figures, in per cent, on the recipe's "test" or "validation" objects."""
    settings, descriptor = read_recipe(recipe, DescriptorRecipe), Descriptor.load(model, device)
    if not (collections := gather(settings, data, split)):
        raise InputError(f"{recipe} gives no {split} object of 50 points or more")
    return {
        f"{name} {figure}": value
        for name, collection in collections.items()
        for figure, value in score(descriptor, collection).items()
    }
