<?xml version="1.0"?>
<?xml-model href="http://download.ros.org/schema/package_format3.xsd" schematypens="http://www.w3.org/2001/XMLSchema"?>
<package format="3">
  <name>rl_pointcloud_parser</name>
  <version>0.1.0</version>
  <description>
    Labels every point and boxes every object in LiDAR and depth-camera clouds, then tracks, maps
    and matches them. The code is under Apache-2.0. The `street` and `indoor` weights are for
    non-commercial use, and the `-open` and `tabletop` weights for any: see docs/models.md.
  </description>
  <maintainer email="maintainers@users.noreply.rlpointcloudparser.example">Rlpointcloudparser maintainers</maintainer>
  <license file="LICENSE">Apache-2.0</license>

  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>vision_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <!-- The other Python libraries come from pip (setup.py): rosdep has no key for several of them,
       and Ubuntu's builds of torch, numba and pydantic are too old. -->
  <exec_depend>libgomp1</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-yaml</exec_depend>

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
