project('words', 'cpp', default_options: ['cpp_std=c++20', 'werror=true', 'b_lto=true'])

words = library('words', 'src/words.cpp', include_directories: 'include', install: true,
  link_whole: static_library('letters', 'src/letters.cpp'))
install_headers('include/words.hpp')

if get_option('tests')
  dependency('no-such-test-framework')
endif
