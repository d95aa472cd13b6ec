"""The parser: 3D CNN, eye windows and residual RNN (after Liu et al., ICCV 2017)."""

import copy
import logging
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from ..cloud import Cloud
from ..errors import InputError
from ..preprocessing.ground import Ground
from ..scene import TILE_POINTS, Scene, Search
from ..sparse.dispatch import torch_on_one_thread
from .assemble import blank_scene, make_scene
from .cnn import VOTE_UNIT, Features, SparseUNet
from .decide import decide
from .device_check import why_not_gpu
from .features import Grid, build_grid
from .heights import find_heights, scan_heights
from .input_checks import check_input
from .localizer.evidence import Evidence, gather_evidence
from .localizer.localizer import Localizer
from .localizer.windows import CLOSING_IN, Peaks, find_peaks
from .model import Model
from .points import CloudStatistics, to_local
from .rnn import SparseRNN
from .settings import ModelSettings
from .tiling.merging import join_tiles
from .tiling.scratch import Scratch
from .tiling.tiles import Tile, Tiling
from .version1 import AXIS_ALIGNED

logger = logging.getLogger(__name__)


class Parser(Model):
    """Labels every point of a cloud and boxes every object. Get one from `Parser.load`."""

    kind = "parser"

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.cnn = SparseUNet(settings)
        self.localizer = Localizer(settings, AXIS_ALIGNED if settings.axis_aligned else CLOSING_IN)
        self.rnn = SparseRNN(settings)
        self._warnings: set[str | None] = {None}
        self.eval()

    def place(self, device: torch.device) -> None:
        """Move the CNN and the RNN to a device. The eye windows always move on the CPU."""
        self.cnn.to(device)
        self.rnn.to(device)

    def parse(
        self, cloud: Cloud, context: Cloud | None = None, ground: Ground | None = None
    ) -> Scene:
        """Parse one cloud, in tiles if it is large. The same cloud always gives the same scene.

        Args:
            cloud: Its `pose`, if it has one, levels it; boxes are in that level frame.
            context: Nearby points in the same level frame, such as a map's. They inform the
                labels and get none themselves.
            ground: That of this cloud, if it has been found already.
        """
        self._check_gpu()
        if len(cloud) <= TILE_POINTS or context is not None:
            return self.parse_whole(cloud, context, ground=ground)
        tiling = Tiling([cloud], self.voxel_size, Scratch(), TILE_POINTS)
        parsed = ((tile, self.parse_tile(tile)) for tile in tiling)
        return join_tiles(tiling, parsed, self.settings, Scratch())

    def parse_tile(self, tile: Tile) -> Scene:
        """A tile's scene, margin included, for `join_tiles`."""
        self._check_gpu()
        return replace(self.parse_whole(tile.cloud, statistics=tile.statistics), search=Search)

    @torch.inference_mode()
    @torch_on_one_thread()
    def parse_whole(
        self,
        cloud: Cloud,
        context: Cloud | None = None,
        statistics: CloudStatistics | None = None,
        ground: Ground | None = None,
    ) -> Scene:
        """The method, in one piece. A tile takes its cloud's `statistics`."""
        points = to_local(cloud, self.voxel_size, context, statistics)
        if not len(points.rows):
            return blank_scene(len(cloud), self.settings)
        # A tile may lie far from its cloud's sensor.
        by_sensor = partial(scan_heights, cloud=cloud, ground=ground)
        heights_of = by_sensor if statistics is None else partial(find_heights, whole=False)
        try:
            grid = build_grid(points, self.settings, self.device, heights_of)
            features, evidence, peaks, home = self.look(grid)
            contents = self.localizer(evidence, peaks, home)
            decisions = decide(self.rnn(grid, features, contents).cpu(), contents, self.settings)
        except torch.cuda.OutOfMemoryError as error:
            raise InputError(
                f"{len(cloud)} points do not fit the GPU's memory: crop the cloud or use device cpu"
            ) from error
        if (
            statistics is None or len(cloud) > TILE_POINTS / 4
        ):  # a small tile says nothing of its cloud
            self._say_once(check_input(points, grid, self.voxel_size))
        return make_scene(
            len(cloud), points, grid, decisions, contents, self.settings, self.min_score
        )

    def look(self, grid: Grid) -> tuple[Features, Evidence, Peaks, torch.Tensor]:
        """Run the CNN, and find where it sees objects. The last two are `find_peaks`' results."""
        features = self.cnn(grid.inputs, grid.levels)
        evidence = gather_evidence(grid, features)
        peaks, home = find_peaks(evidence, self.settings.cells_of_votes, self.settings.min_voxels)
        return features, evidence, peaks, home

    def warm_up(self) -> None:
        """Compile or load every kernel now, so that the first real cloud is not late."""
        rng = np.random.default_rng(0)
        xyz = rng.random((400, 3)) * 8 * self.voxel_size
        cloud = Cloud(xyz, rng.integers(256, size=xyz.shape), rng.random(len(xyz)))
        self.parse(replace(cloud, sensor_height=1.0), context=Cloud(xyz.astype(np.float32)))
        road = np.c_[rng.uniform(-30, 30, (2000, 2)), np.zeros(2000)] * self.voxel_size
        self.parse(Cloud(np.r_[xyz, road] - (0, 0, 1.0), sensor_height=1.0))
        # The CNN may see no object in noise, so show the windows and the RNN one.
        with torch.inference_mode():
            grid = build_grid(to_local(cloud, self.voxel_size), self.settings, self.device)
            features = self.cnn(grid.inputs, grid.levels)
            features.logits[:, -1], features.votes[:] = 1e3, (grid.xyz[0] - grid.xyz) / VOTE_UNIT
            evidence = gather_evidence(grid, features)
            peaks, home = find_peaks(evidence, self.settings.cells_of_votes, 1)
            contents = self.localizer(evidence, peaks, home)
            decide(self.rnn(grid, features, contents).cpu(), contents, self.settings)

    def _check_gpu(self) -> None:
        """A GPU that `auto` chose has to earn its place, before its first result is used."""
        if self._gpu_unchecked:
            self._gpu_unchecked = False
            on_cpu = copy.deepcopy(self).cpu().float()
            on_cpu.speed_up()
            if fault := why_not_gpu(self.parse, on_cpu.parse, self.voxel_size):
                logger.warning("the GPU %s, so the CPU parses; device cuda insists on it", fault)
                self.cnn, self.rnn = on_cpu.cnn, on_cpu.rnn

    def _say_once(self, warning: str | None) -> None:
        if warning not in self._warnings:
            self._warnings.add(warning)
            logger.warning(warning)
