cmake_minimum_required(VERSION 3.16)
project(inifile C)

add_library(inifile src/document.c src/parse.c src/write.c)
target_include_directories(inifile PUBLIC include)

install(TARGETS inifile)
install(FILES include/inifile.h DESTINATION include)
