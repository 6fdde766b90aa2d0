# One non-recursive build. Each folder lists its own files in a sources.am.

ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/abi -I$(srcdir)/plugin -I$(builddir)/plugin \
	-I$(srcdir)/tests $(PROTOBUF_C_CFLAGS) $(JANSSON_CFLAGS) $(XXHASH_CFLAGS) $(CRITERION_CFLAGS) \
	$(CUDA_CPPFLAGS)
AM_CFLAGS = -std=c11 -pthread -fvisibility=hidden -fno-math-errno -ffunction-sections -fdata-sections \
	$(WARNING_CFLAGS) $(SANITIZER_CFLAGS)

BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md CONTRIBUTING.md LICENSE README.md
PHONY =
bin_PROGRAMS =
check_LTLIBRARIES =
check_PROGRAMS =
TESTS =

# Everything below the host adapters, so that the tests can link to it.
noinst_LTLIBRARIES = libcore.la
libcore_la_SOURCES =
nodist_libcore_la_SOURCES =
libcore_la_LIBADD = $(PROTOBUF_C_LIBS) $(JANSSON_LIBS) $(XXHASH_LIBS) $(ZYDIS_LIBS) -ldl -lm

include common/sources.am
include plugin/base/sources.am
include plugin/hlo/sources.am
include plugin/import/sources.am
include plugin/eval/sources.am
include plugin/passes/sources.am
include plugin/kir/sources.am
include plugin/emit/sources.am
include plugin/plan/sources.am
include plugin/fusion/sources.am
include plugin/runtime/sources.am
include plugin/cpu/sources.am
include plugin/gpu/sources.am
include plugin/compiler/sources.am
include plugin/graph/sources.am
include plugin/hosts/sources.am
include host_shim/sources.am
include packaging/runtime.am
include packaging/sources.am

if WITH_TESTS
include examples/sources.am
include tests/sources.am
endif

# For scripts/lint, which hands the sources to clang-tidy.
PHONY += built-sources print-flags
built-sources: $(BUILT_SOURCES)
print-flags:
	@echo $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(HOST_CPPFLAGS) $(AM_CFLAGS)

.PHONY: $(PHONY)
