# Puts an optional module beside each build of the engine, which is where the engine looks.
function(stoker_place_module target)
  if(SKBUILD)
    install(TARGETS ${target} LIBRARY DESTINATION stoker)
  elseif(STOKER_PYTHON)
    add_custom_command(TARGET ${target} POST_BUILD
      COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:${target}> ${PROJECT_SOURCE_DIR}/python/stoker)
  endif()
  if(STOKER_LIBRARY AND NOT SKBUILD)
    install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT library)
  endif()
endfunction()
