import pytest

from rl_pointcloud_parser import Parser
from rl_pointcloud_parser.training.parser.evaluation import evaluate
from rl_pointcloud_parser.training.recipe import Recipe, find_recipe, read_recipe


# Each floor is a few points under the model card's figure.
@pytest.mark.parametrize(
    ("model", "source", "floors"),
    [
        ("street", "kitti", {"mIoU": 63, "object F1": 75}),
        ("street-open", "argoverse", {"mIoU": 67, "box mAP": 51}),
        ("indoor", "s3dis", {"mIoU": 81, "object F1": 62}),
        ("indoor-open", "s3dis", {"mIoU": 57, "object F1": 40}),
    ],
)
def test_a_shipped_model_keeps_its_accuracy_on_real_data(shared_data, model, source, floors):
    recipe = read_recipe(find_recipe(model.removesuffix("-open")), Recipe)
    only = {"sources": {source: recipe.sources[source]}}
    scores = evaluate(
        Parser.load(model, "cpu"), recipe.model_copy(update=only), shared_data, "test"
    )
    summary = scores[source].summary()
    assert {name: summary[name] for name, floor in floors.items() if summary[name] < floor} == {}
