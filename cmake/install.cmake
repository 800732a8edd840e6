# What `cmake --install` gives a C project. It may be moved afterwards. The folder is always lib,
# where the command looks for plug-ins.
include(CMakePackageConfigHelpers)

ferrule_install_headers(include)
install(TARGETS ferrule ferrule_static EXPORT ferrule DESTINATION lib INCLUDES DESTINATION include)
install(TARGETS ferrule_cli DESTINATION bin)
if(plugins)
  install(TARGETS ${plugins} DESTINATION lib/ferrule-plugins)
endif()

install(EXPORT ferrule NAMESPACE ferrule:: FILE ferrule-config.cmake DESTINATION lib/cmake/ferrule)
write_basic_package_version_file(ferrule-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/ferrule-config-version.cmake DESTINATION lib/cmake/ferrule)

get_target_property(private_libraries ferrule_static INSTALLED_LIBRARIES)
list(JOIN private_libraries " " private_libraries)
configure_file(${CMAKE_CURRENT_LIST_DIR}/ferrule.pc.in ferrule.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ferrule.pc DESTINATION lib/pkgconfig)
