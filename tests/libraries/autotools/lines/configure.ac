AC_INIT([lines], [1.0])
AM_INIT_AUTOMAKE([-Wall -Werror])
AC_CONFIG_HEADERS([config.h])
LT_INIT
AC_CHECK_FUNCS([memchr no_such_function])
AC_CONFIG_FILES([Makefile lib/Makefile tests/Makefile])
AC_OUTPUT
