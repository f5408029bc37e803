# Sets `variable` to the GPUs to compile for, as CUDA_ARCHITECTURES takes them.
#
# A wheel for release has machine code for all current GPUs that nvcc knows. Each takes about 15
# seconds, so any other build has it only for this machine's. Other GPUs get PTX, which a driver as
# new as nvcc compiles at first use.
function(stoker_cuda_architectures variable)
  if(STOKER_BUNDLE)
    # Machine code also runs on later GPUs of its major version, such as 103 and 121.
    set(wanted 75 80 86 89 90 100 120)
  else()
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
      OUTPUT_VARIABLE capabilities RESULT_VARIABLE status ERROR_QUIET TIMEOUT 60)
    string(REPLACE "." "" capabilities "${capabilities}")
    string(REGEX MATCHALL "[0-9]+" wanted "${capabilities}")
    if(NOT status EQUAL 0 OR NOT wanted)
      set(wanted 90)  # no GPU is visible, as in a container's build or on a login node
    endif()
  endif()
  list(REMOVE_DUPLICATES wanted)

  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE codes)
  string(REGEX MATCHALL "[0-9]+" known "${codes}")
  set(architectures 75-virtual)
  foreach(number IN LISTS wanted)
    if(number IN_LIST known AND number GREATER_EQUAL 75)
      list(APPEND architectures ${number}-real)
    endif()
  endforeach()
  set(${variable} "${architectures}" PARENT_SCOPE)
endfunction()
