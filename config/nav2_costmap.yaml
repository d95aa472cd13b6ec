# Nav2's costmaps, from obstacle_points and occupancy. Merge them into your Nav2 parameters.
local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      rolling_window: true
      width: 10
      height: 10
      resolution: 0.05
      robot_radius: 0.3  # your robot's, with every part that the sensor sees
      plugins: [voxel_layer, uphill_layer, inflation_layer]

      # It clears in 3D, so a low box stays marked after it has passed under the lowest beam.
      voxel_layer:
        plugin: nav2_costmap_2d::VoxelLayer
        footprint_clearing_enabled: true  # obstacle_points holds the robot's own body too
        # Nav2 allows 16 layers, here from -0.35 to 2.05 m in odom. The sensor must be within them.
        # One ends at 0.10 m, so that no ray over a pallet enters the voxels that hold its foot.
        origin_z: -0.35
        z_resolution: 0.15
        z_voxels: 16
        mark_threshold: 0
        unknown_threshold: 15
        # The parser has measured heights from the ground, ramps included, so these are left wide.
        min_obstacle_height: -1000.0
        max_obstacle_height: 1000.0
        observation_sources: obstacles free_space
        obstacles:
          topic: /obstacle_points
          data_type: PointCloud2
          marking: true
          clearing: true
          obstacle_max_range: 8.0
          raytrace_max_range: 9.0
          min_obstacle_height: -1000.0
          max_obstacle_height: 1000.0
          # Seconds. A covered sensor or a dead node sends nothing, and the robot then stops.
          expected_update_rate: 0.5
        # Every ray of the scan, as those through where someone stood may end on a ceiling.
        free_space:
          topic: /labeled_points
          data_type: PointCloud2
          marking: false
          clearing: true
          raytrace_max_range: 9.0
          min_obstacle_height: -1000.0
          max_obstacle_height: 1000.0
          observation_persistence: 0.3  # old rays must not go on clearing if the parser lags

      # The voxel layer ignores what is above it, as everything is once 3D odometry has climbed a
      # hill. This marks only those points. Layers combine by the highest cost, so it erases none.
      uphill_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        footprint_clearing_enabled: true
        min_obstacle_height: 2.05
        max_obstacle_height: 10000.0
        observation_sources: obstacles free_space
        obstacles:
          topic: /obstacle_points
          data_type: PointCloud2
          marking: true
          clearing: true
          obstacle_max_range: 8.0
          raytrace_max_range: 9.0
          min_obstacle_height: 2.05
          max_obstacle_height: 10000.0
          expected_update_rate: 0.5
        free_space:
          topic: /ground_points
          data_type: PointCloud2
          marking: false
          clearing: true
          raytrace_max_range: 9.0
          min_obstacle_height: -1000.0
          max_obstacle_height: 10000.0

      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.6

global_costmap:
  global_costmap:
    ros__parameters:
      global_frame: odom  # the nodes' fixed_frame; map, under SLAM
      robot_base_frame: base_link
      rolling_window: true
      width: 60
      height: 60
      resolution: 0.05
      robot_radius: 0.3
      track_unknown_space: true
      plugins: [static_layer, inflation_layer]
      static_layer:
        plugin: nav2_costmap_2d::StaticLayer
        map_topic: /occupancy
        map_subscribe_transient_local: true
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.6
