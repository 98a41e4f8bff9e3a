noinst_LTLIBRARIES += tools/libtables.la
tools_libtables_la_CPPFLAGS = $(AM_CPPFLAGS) $(ZLIB_CFLAGS)
tools_libtables_la_LIBADD = $(ZLIB_LIBS)
tools_libtables_la_SOURCES = \
	tools/csv.c \
	tools/idx.c \
	tools/input.c \
	tools/input.h \
	tools/records.c \
	tools/records.h \
	tools/table.c \
	tools/table.h \
	tools/task.c \
	tools/task.h

bin_PROGRAMS += spillway
spillway_LDADD = tools/libtables.la kernels/libkernels.la lib/preload/libhookless.la $(RUNTIME_LIBS)
EXTRA_spillway_DEPENDENCIES = lib/libruntime.la
spillway_SOURCES = \
	tools/cli.c \
	tools/cli.h \
	tools/doctor/checks.c \
	tools/doctor/checks.h \
	tools/doctor/child.c \
	tools/doctor/child.h \
	tools/doctor/costs.c \
	tools/doctor/doctor.c \
	tools/doctor/libraries.c \
	tools/doctor/rig.c \
	tools/doctor/rig.h \
	tools/emulate.c \
	tools/main.c \
	tools/run.c \
	tools/train.c
