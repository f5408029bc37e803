# cmake -S examples/cpp -B build/example -DCMAKE_PREFIX_PATH=WHERE_STOKER_IS_INSTALLED
cmake_minimum_required(VERSION 3.22)
project(stoker_example LANGUAGES CXX)

find_package(stoker 0.1 REQUIRED)

add_executable(one_epoch one_epoch.cpp)
target_link_libraries(one_epoch PRIVATE stoker::stoker)
