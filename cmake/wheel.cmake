# What a wheel holds. With FERRULE_BUNDLE it needs nothing of the system's but the C library.
install(TARGETS _core DESTINATION ferrule)
ferrule_install_headers(ferrule/include)
install(TARGETS ferrule_cli DESTINATION ${SKBUILD_SCRIPTS_DIR})
# The extension and the command each look beside themselves.
set(command_libraries ${SKBUILD_DATA_DIR}/lib)
if(plugins)
  add_dependencies(_core ${plugins})
  install(TARGETS ${plugins} DESTINATION ferrule/ferrule-plugins)
  install(TARGETS ${plugins} DESTINATION ${command_libraries}/ferrule-plugins)
endif()

# The libraries keep their own names, so that whichever of Ferrule and PyTorch loads libgomp.so.1
# first serves both, with one pool of threads.
function(ferrule_bundle library soname package)
  file(REAL_PATH ${library} file)
  foreach(folder ${ARGN})
    install(FILES ${file} RENAME ${soname} DESTINATION ${folder}/ferrule-libraries)
  endforeach()
  install(FILES /usr/share/doc/${package}/copyright RENAME ${soname}.txt
          DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
endfunction()
if(FERRULE_BUNDLE)
  ferrule_bundle(${OpenMP_gomp_LIBRARY} libgomp.so.1 libgomp1 ferrule ${command_libraries})
  ferrule_bundle(${JANSSON_LIBRARY} libjansson.so.4 libjansson4 ${command_libraries})
  set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/ferrule-libraries)
  set_target_properties(ferrule_cli PROPERTIES INSTALL_RPATH $ORIGIN/../lib/ferrule-libraries)
endif()
