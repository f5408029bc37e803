# The parsers of shards, with no more of the engine than they need.
set(src ${PROJECT_SOURCE_DIR}/src)
set(parsers crc32c example field_form field_reader record shard_index tar_format tar_member
  tfrecord_format)
list(TRANSFORM parsers REPLACE "(.+)" "${src}/record/\\1.cpp")
add_library(fuzzed_records STATIC ${parsers} ${src}/sample/schema.cpp)
stoker_add_sources(fuzzed_records ${src}/base)
stoker_add_sources(fuzzed_records ${src}/storage)
set_source_files_properties(${parsers} PROPERTIES UNITY_GROUP parsers)
target_compile_options(fuzzed_records PRIVATE -O1 -g1 -ffunction-sections -fsanitize=fuzzer-no-link)
target_include_directories(fuzzed_records PUBLIC
  $<TARGET_PROPERTY:stoker_engine,INCLUDE_DIRECTORIES> ${PROJECT_SOURCE_DIR}/tests/cpp)
target_link_libraries(fuzzed_records PUBLIC $<TARGET_PROPERTY:stoker_engine,LINK_LIBRARIES>)
target_link_options(fuzzed_records PUBLIC LINKER:--gc-sections)

foreach(name tfrecord example tar)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${name}_fuzzer PRIVATE fuzzed_records)
endforeach()

add_executable(write_record_seeds write_record_seeds.cpp)
target_link_options(write_record_seeds PRIVATE -fsanitize=fuzzer-no-link)
target_link_libraries(write_record_seeds PRIVATE fuzzed_records)
