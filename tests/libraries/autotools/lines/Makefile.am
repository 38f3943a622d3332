SUBDIRS = tests lib
