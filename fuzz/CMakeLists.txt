# Each *_fuzzer.cpp is a libFuzzer target. fuzz/run.sh builds and runs them.

# They need only the codecs, and the whole engine is slow to build with instrumentation.
set(storage cache_files cache_folder disk_cache file size_ledger)
list(TRANSFORM storage REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/storage/\\1.cpp")
add_library(fuzzed_code STATIC ${storage})
stoker_add_sources(fuzzed_code ${PROJECT_SOURCE_DIR}/src/base)
stoker_add_sources(fuzzed_code ${PROJECT_SOURCE_DIR}/src/image/codec)
target_compile_options(fuzzed_code PRIVATE -O1 -g1 -fsanitize=fuzzer-no-link)
target_include_directories(fuzzed_code PUBLIC
  $<TARGET_PROPERTY:stoker_engine,INCLUDE_DIRECTORIES> ${PROJECT_SOURCE_DIR}/tests/cpp)
target_compile_definitions(fuzzed_code PUBLIC $<TARGET_PROPERTY:stoker_engine,COMPILE_DEFINITIONS>)
target_link_libraries(fuzzed_code PUBLIC $<TARGET_PROPERTY:stoker_engine,LINK_LIBRARIES>)

# Tracing each comparison of the inner loops guides nothing, and takes most of the time.
file(GLOB_RECURSE inner_loops ${PROJECT_SOURCE_DIR}/src/image/codec/jpeg/*.cpp)
list(FILTER inner_loops INCLUDE REGEX "(streams|idct|color|entropy_data|table_entries).cpp")
set_source_files_properties(${inner_loops} PROPERTIES COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)

file(GLOB fuzzer_sources CONFIGURE_DEPENDS *_fuzzer.cpp)
foreach(source IN LISTS fuzzer_sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${name} PRIVATE fuzzed_code)
endforeach()

set(coco_parser coco_file json_cursor segmentation)
list(TRANSFORM coco_parser REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/source/annotated/\\1.cpp")
add_library(fuzzed_coco STATIC ${coco_parser})
set_target_properties(fuzzed_coco PROPERTIES UNITY_BUILD ${STOKER_UNITY})
target_compile_options(fuzzed_coco PRIVATE -O1 -g1 -fsanitize=fuzzer-no-link)
target_link_libraries(fuzzed_coco PUBLIC fuzzed_code)
target_link_libraries(coco_fuzzer PRIVATE fuzzed_coco)

target_sources(timm_policy_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/src/op/image/policy/timm_policy.cpp)
target_compile_options(timm_policy_fuzzer PRIVATE -O1 -g1 -fsanitize=fuzzer-no-link)

target_sources(video_bitstream_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/src/video/bitstream.cpp)
target_compile_options(video_bitstream_fuzzer PRIVATE -O1 -g1 -fsanitize=fuzzer-no-link)

set(label_parsers label_file voc_labels yolo_labels)
list(TRANSFORM label_parsers REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/source/annotated/\\1.cpp")
add_library(fuzzed_labels STATIC ${label_parsers})
set_target_properties(fuzzed_labels PROPERTIES UNITY_BUILD ${STOKER_UNITY})
target_compile_options(fuzzed_labels PRIVATE -O1 -g1 -fsanitize=fuzzer-no-link)
target_link_libraries(fuzzed_labels PUBLIC fuzzed_code)
target_link_libraries(voc_fuzzer PRIVATE fuzzed_labels)
target_link_libraries(yolo_fuzzer PRIVATE fuzzed_labels)

add_executable(write_seeds write_seeds.cpp)
target_link_options(write_seeds PRIVATE -fsanitize=fuzzer-no-link)
target_link_libraries(write_seeds PRIVATE fuzzed_code)

add_subdirectory(records)
