noinst_LTLIBRARIES += policies/libpolicies.la
policies_libpolicies_la_SOURCES = \
	policies/arc.c \
	policies/chain.h \
	policies/fifo.c \
	policies/lfu.c \
	policies/lru.c \
	policies/queue.c \
	policies/queue.h \
	policies/registry.c \
	policies/registry.h
