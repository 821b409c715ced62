# Generates the types under msg/ and srv/ of the including project, with the ROS wheels.
set(DEPENDENCIES builtin_interfaces geometry_msgs std_msgs)
foreach(package ament_cmake rosidl_default_generators service_msgs ${DEPENDENCIES})
  find_package(${package} REQUIRED)
endforeach()

# The wheels name the Python headers of the machine that built them, which CMake refuses.
get_directory_property(targets IMPORTED_TARGETS)
list(FILTER targets INCLUDE REGEX "__rosidl_generator_py$")
set_target_properties(${targets} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")

# So that the libraries find each other in a process that is already running.
set(CMAKE_INSTALL_RPATH "${CMAKE_INSTALL_PREFIX}/lib")

file(GLOB interfaces RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${DEPENDENCIES})
ament_package()
