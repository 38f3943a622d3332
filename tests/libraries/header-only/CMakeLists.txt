cmake_minimum_required(VERSION 3.16)
project(span NONE)

add_library(span INTERFACE)
install(DIRECTORY include/ DESTINATION include)
