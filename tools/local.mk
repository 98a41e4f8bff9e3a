noinst_LTLIBRARIES += tools/libtables.la
tools_libtables_la_CPPFLAGS = $(AM_CPPFLAGS) $(ZLIB_CFLAGS) $(ZSTD_CFLAGS)
tools_libtables_la_LIBADD = $(ZLIB_LIBS) $(ZSTD_LIBS)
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
spillway_CPPFLAGS = $(AM_CPPFLAGS) $(ZLIB_CFLAGS)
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
	tools/json.c \
	tools/json.h \
	tools/main.c \
	tools/replay/belady.c \
	tools/replay/belady.h \
	tools/replay/chart.c \
	tools/replay/html.c \
	tools/replay/ids.c \
	tools/replay/ids.h \
	tools/replay/map.c \
	tools/replay/map.h \
	tools/replay/oracle.c \
	tools/replay/page.h \
	tools/replay/picture.c \
	tools/replay/print.c \
	tools/replay/recorded.c \
	tools/replay/replay.c \
	tools/replay/simulate.h \
	tools/replay/simulate_events.c \
	tools/replay/simulate_ids.c \
	tools/replay/spool.c \
	tools/replay/spool.h \
	tools/replay/study.c \
	tools/replay/study.h \
	tools/replay/text.c \
	tools/replay/trace.c \
	tools/replay/trace.h \
	tools/run.c \
	tools/train.c
