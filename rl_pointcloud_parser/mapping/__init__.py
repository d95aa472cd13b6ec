"""The voxel map, its objects and occupancy grid, and their storage."""
