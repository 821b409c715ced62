"""ROS 2 nodes and graphs. This is the only package that imports rclpy."""
