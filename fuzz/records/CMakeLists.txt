# The parsers of shards, with no more of the engine than they need.
set(parsers record/fields/decode_choices record/fields/field_arrays record/fields/field_form
  record/fields/field_reader record/fields/stored_arrays record/format/crc32c record/format/example
  record/format/npy record/format/record record/format/tar_format record/format/tar_keys
  record/format/tar_member record/format/tfrecord_format record/shard/form_census
  record/shard/shard_index
  sample/class_names sample/decode_options sample/deferred sample/inference sample/sample sample/schema
  storage/file_tree storage/listing storage/open_files storage/remote_storage storage/storage
  storage/nameless_file storage/patterns storage/video_names
  storage/zip_archive storage/zip_directory storage/zip_storage)
list(TRANSFORM parsers REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1.cpp")
add_library(fuzzed_records STATIC ${parsers})
set_target_properties(fuzzed_records PROPERTIES UNITY_BUILD ${STOKER_UNITY} UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(fuzzed_records PRIVATE -O1 -g1 -fsanitize=fuzzer-no-link)
# Fields refer to this code, which no parser runs.
add_library(unfuzzed_code STATIC ${PROJECT_SOURCE_DIR}/src/sample/annotations.cpp)
stoker_add_sources(unfuzzed_code ${PROJECT_SOURCE_DIR}/src/image/program)
target_link_libraries(unfuzzed_code PUBLIC fuzzed_code)
target_link_libraries(fuzzed_records PUBLIC unfuzzed_code)

foreach(name tfrecord example tar npy zip)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${name}_fuzzer PRIVATE fuzzed_records)
endforeach()

set(columnar page_cache parquet_chunk parquet_format snappy_blocks spill_space)
list(TRANSFORM columnar REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/record/columnar/\\1.cpp")
add_executable(parquet_fuzzer parquet_fuzzer.cpp ${columnar})
target_compile_options(parquet_fuzzer PRIVATE -O1 -g1 -fsanitize=fuzzer-no-link)
target_link_options(parquet_fuzzer PRIVATE -fsanitize=fuzzer)
target_link_libraries(parquet_fuzzer PRIVATE fuzzed_records)

add_executable(write_record_seeds write_record_seeds.cpp)
target_link_options(write_record_seeds PRIVATE -fsanitize=fuzzer-no-link)
target_link_libraries(write_record_seeds PRIVATE fuzzed_records)
