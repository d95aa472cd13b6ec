"""What each part is worth: python benchmarks/ablations.py [TABLE ...] [--split validation]

Every variant of a table has the same training budget. A figure is the mean over seeds, and after
it half their range. Runs are kept in --runs, so an interrupted table goes on where it stopped.
"""

import argparse
import itertools
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import ablated
import numpy as np
import torch
from drives import DATA

from rl_pointcloud_parser import Parser
from rl_pointcloud_parser.parsing.localizer.localizer import Localizer
from rl_pointcloud_parser.parsing.localizer.windows import CLOSING_IN
from rl_pointcloud_parser.parsing.paper.parser import PaperParser
from rl_pointcloud_parser.parsing.paper.tactics import Tactics
from rl_pointcloud_parser.parsing.rnn import SparseRNN
from rl_pointcloud_parser.scene import LOCK
from rl_pointcloud_parser.training.dataset import Dataset
from rl_pointcloud_parser.training.examples import make_example
from rl_pointcloud_parser.training.loop import Budget, fit
from rl_pointcloud_parser.training.parser import commands
from rl_pointcloud_parser.training.parser.batches import voxelise_example
from rl_pointcloud_parser.training.parser.dqn import Learner
from rl_pointcloud_parser.training.parser.evaluation import new_scores
from rl_pointcloud_parser.training.parser.losses import allowed_classes
from rl_pointcloud_parser.training.parser.trainer import Trainer
from rl_pointcloud_parser.training.recipe import (
    Augmentation,
    Recipe,
    Shares,
    find_recipe,
    read_recipe,
)
from rl_pointcloud_parser.training.truth import read_truth

SEEDS = (0, 1, 2)
SETS = {"s3dis": "indoor-open", "nuscenes": "street-open"}
RNN_STEPS, DQN_STEPS, PRACTICE_BATCHES = 200, 2500, 250
PAPERS_STEPS, SHORT_SEARCH = 5000, 40  # for each class
LINKS = (1.2, 2.5, 5)  # voxels; the clustering's radius is chosen among these on validation data
TACTICS = {
    "The whole search": Tactics(),
    "No winner replay": Tactics(winner_replay=False),
    "No prioritised replay": Tactics(prioritised_replay=False),
    "No random walk": Tactics(random_walk=False),
    "The literal reward": Tactics(literal_reward=True),
}


class Bench:
    """One set's recipe and cases, and a table of variants' figures."""

    def __init__(self, name, model, options):
        self.recipe = read_recipe(find_recipe(model.removesuffix("-open")), Recipe)
        self.training, self.model = read_recipe(find_recipe(model), Recipe), model
        self.source, self.folder = self.recipe.sources[name], options.runs / model
        self.cases, self.rows = self.read(options.split), defaultdict(list)
        self.title = f"{name}, {options.split}"

    def read(self, split):
        return [read_truth(self.recipe, self.source, f) for f in self.source.files(DATA, split)]

    def dataset(self):
        return Dataset(self.training, DATA, self.folder / "examples")

    def score(self, parse, cases=None):
        scores = new_scores(self.recipe)
        for case in cases or self.cases:
            scores.add(parse(case.cloud), case.targets, case.instances, case.listed)
        # The paper's measure is the mean recall of the classes other than clutter.
        recalls = [each["recall"] for name, each in scores.by_class().items() if name != "clutter"]
        summary = scores.summary()
        return {
            "Accuracy": np.mean(recalls),
            **{k: summary[k] for k in ("mIoU", "object F1", "box mAP", "box mAP 0.7")},
        }

    def show(self):
        columns = list(dict.fromkeys(key for runs in self.rows.values() for key in runs[0]))
        print(f"\n| {self.title} | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
        for name, runs in self.rows.items():
            cells = (cell([run[key] for run in runs if key in run]) for key in columns)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


def cell(values):
    spread = f" ± {np.ptp(values) / 2:.1f}" if len(values) > 1 else ""
    return f"{np.mean(values):.1f}{spread}" if values else ""


def networks(bench):
    """The paper's rows for the fast method. The CNN and the windows are the shipped ones."""
    parser, dataset = Parser.load(bench.model, "cpu"), bench.dataset()
    bench.rows["N1+N2, as shipped"].append(bench.score(parser.parse))
    for name, kind, seeds in [
        ("N1+N2", SparseRNN, SEEDS),
        ("N2 alone", ablated.BlindRNN, SEEDS[:1]),
    ]:
        for seed in seeds:
            torch.manual_seed(seed)
            parser.rnn = kind(parser.settings)
            only = {"seed": seed, "shares": Shares(cnn=0, localizer=0, rnn=1)}
            dataset.recipe = bench.training.model_copy(update=only)
            Trainer(parser, dataset).run(Budget(steps=RNN_STEPS), bench.folder / f"{name} {seed}")
            bench.rows[name].append(bench.score(parser.parse))
    bench.rows["N1 alone"].append(bench.score(partial(ablated.windows_alone, parser)))
    parser.rnn = ablated.NoRNN()
    bench.rows["A plain CNN labeller"].append(bench.score(parser.parse))


def search(bench):
    """The eye windows, trained anew between the shipped CNN and RNN."""
    parser, rng = Parser.load(bench.model, "cpu"), np.random.default_rng(0)
    trainer, settings = Trainer(parser, bench.dataset()), parser.settings
    practice = [trainer.new_episodes(rng) for _ in range(PRACTICE_BATCHES)]
    trainer.allowed = allowed_classes(bench.recipe.label_sets(), parser.classes)  # the cases' own
    examples = (make_example(case, settings.voxel_size) for case in bench.cases)
    unseen = [trainer.episodes_in(voxelise_example(each, settings, rng)) for each in examples]

    @torch.no_grad()
    def measure(name, localizer):
        parser.localizer, rows = localizer, []
        for episodes in filter(None, unseen):
            states, r1 = localizer.search(episodes.view).outcome()
            true = episodes.boxes[:, 0].isfinite()
            rows.append(100 * torch.stack([episodes.iou(states), r1 >= LOCK])[:, true])
        figures = bench.score(parser.parse)
        iou, locked = torch.cat(rows, 1).mean(1).tolist()
        kept = {key: figures[key] for key in ("box mAP", "box mAP 0.7", "object F1")}
        bench.rows[name].append({**kept, "Window IoU": iou, "Locked": locked})

    def trained(name, seed, schedule=CLOSING_IN, **switches):
        torch.manual_seed(seed)
        learner = Learner(localizer := Localizer(settings, schedule), **switches)
        turns = itertools.count()

        def loss(rng):
            if next(turns) % 3 == 0:
                learner.remember(practice[rng.integers(len(practice))], rng)
            return learner.loss(rng)

        file = bench.folder / f"{name} {seed}.safetensors"
        fit(
            localizer,
            loss,
            Budget(steps=DQN_STEPS),
            file,
            seed=seed,
            learning_rate=0.004,
            muon=True,
        )
        measure(name, localizer)
        return localizer

    def by_clustering(link, cases=None):
        parse = partial(ablated.clustered, parser, link * parser.voxel_size)
        return bench.score(parse, cases)["object F1"]

    link = max(LINKS, key=partial(by_clustering, cases=bench.read("validation")))
    clustering = {"object F1": by_clustering(link)}
    measure("As shipped", parser.localizer)
    for seed in SEEDS:
        whole = trained("The whole search", seed)
        trained("A window that never moves", seed, CLOSING_IN._replace(steps=()))
        trained("No prioritised replay", seed, prioritised=False)
        trained("The reward alone, with no gain for each face", seed, guided=False)
        (mover := ablated.RandomMoves(settings)).load_state_dict(whole.state_dict())
        measure("Random moves", mover)
    bench.rows[f"Euclidean clustering at {link * parser.voxel_size:g} m"].append(clustering)


def paper(bench):
    """The paper's method, and the fast one after as many minutes on the same rooms."""

    def timed(name, parse):
        start = time.perf_counter()
        figures = bench.score(parse)
        seconds = (time.perf_counter() - start) / len(bench.cases)
        bench.rows[name].append({**figures, "Seconds a room, with scoring": seconds})

    parser = PaperParser.load("indoor", "cpu")
    timed("The paper's N1+N2", parser.parse)
    parser.hands_back = False
    timed("The paper's N1 alone", parser.parse)
    timed("The paper's N2 alone", partial(ablated.paper_rnn_alone, parser))
    model = bench.recipe.model.model_copy(update={"vote_cell": 4})
    change = {"kind": "parser", "model": model, "learning_rate": 0.008, "batch_voxels": 12000}
    change |= {"augmentation": Augmentation(aligned=1, thin=0, bare=0), "shares": Shares()}
    recipe = bench.recipe.model_copy(update=change)
    path = commands.train(recipe, DATA, bench.folder, Budget(recipe.minutes), "cpu")
    timed("The fast method, trained as long", Parser.load(path, "cpu").parse)


def paper_search(bench):
    """The paper's search without each of its parts, briefly, on three rooms."""
    parser, rooms = PaperParser.load("indoor", "cpu"), bench.cases[::3]
    parser.steps = SHORT_SEARCH
    for name, parser.tactics in TACTICS.items():
        for seed in SEEDS:
            searches = []

            def parse(cloud, seed=seed, searches=searches):
                searches.append((scene := parser.parse(cloud, seed)).search().r1)
                return scene

            figures, r1 = bench.score(parse, rooms), np.concatenate(searches)
            bench.rows[name].append(
                {**figures, "Steps to a lock": len(r1) / max((r1 >= LOCK).sum(), 1)}
            )


def times(bench):
    """Both methods on the first room. The paper's own number of steps is extrapolated."""
    cloud = bench.cases[0].cloud
    for parser, repeats in [
        (Parser.load("indoor", "cpu"), 21),
        (PaperParser.load("indoor", "cpu"), 1),
    ]:
        marks = [time.perf_counter()]
        for _ in range(repeats):
            parser.parse(cloud)
            marks.append(time.perf_counter())
        seconds = np.median(np.diff(marks))
        print(f"{type(parser).__name__}, {len(cloud):,} points: {seconds:.3f} s")
    longer = seconds * PAPERS_STEPS / parser.steps
    print(f"  at {PAPERS_STEPS} steps a class, extrapolated: {longer:.0f} s")


ROOMS = {"s3dis": "indoor.paper"}
TABLES = {
    "networks": (networks, SETS),
    "search": (search, {"nuscenes": "street-open"}),
    "paper": (paper, ROOMS),
    "paper-search": (paper_search, ROOMS),
    "times": (times, ROOMS),
}

if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    arguments.add_argument("--split", default="test", choices=("test", "validation"))
    arguments.add_argument("--runs", type=Path, default=Path("runs/ablations"))
    options = arguments.parse_args()
    for table in options.tables or TABLES:
        run, sets = TABLES[table]
        for name, model in sets.items():
            run(bench := Bench(name, model, options))
            if bench.rows:
                bench.show()
