lib_LTLIBRARIES = liblines.la
liblines_la_SOURCES = lines.c newline.h
include_HEADERS = lines.h
