# Settings, and the rules that turn any C file into an object.
#
# VARIANT=asan, tsan or fuzz builds the same things with a sanitizer under build/VARIANT. Other files in mk/ add to:
#   PROGRAMS      what plain `make` builds
#   TEST_TARGETS  what `make test` runs
#   LINT_TARGETS  what `make lint` runs
# and link a program with:
#   $(OUT)/name: $(call objects,FOLDER) $(LIBRARY)
#   	$(LINK)

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:

VARIANT :=
BUILD := build
OUT := $(BUILD)$(if $(VARIANT),/$(VARIANT))

CFLAGS ?= -O2 -g
CLANG ?= clang
PKG_CONFIG ?= pkg-config
# The distribution's own, which sees the distribution's Python packages.
PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)
# Where scripts/install-packages may leave a link to perf.
export PATH := $(if $(filter 0,$(MAKELEVEL)),$(CURDIR)/build/bin:)$(PATH)

# No test asks a debuginfod server that it has not started itself.
unexport DEBUGINFOD_URLS

# V=1 shows whole commands.
say = $(if $(V),,@printf '  %-4s %s\n' $(1) $@;)
quote = '$(subst ','\'',$(1))'
# Follows $(MAKE), to use every CPU unless the caller has said how many.
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

# Optional libraries are used when present. WITH_LIBBPF=1 insists on one, and WITH_LIBBPF=0 leaves it out.
have_module = $(shell $(PKG_CONFIG) --exists $(1) 2>/dev/null && echo 1 || echo 0)
have_header = $(shell $(CC) $(CPPFLAGS) -E -include $(1) -x c /dev/null >/dev/null 2>&1 && echo 1 || echo 0)
ifndef WITH_LIBBPF
WITH_LIBBPF := $(call have_module,'libbpf >= 0.8')
endif
# These two are loaded when they are needed, so the build takes only their headers.
ifndef WITH_LIBPFM
WITH_LIBPFM := $(call have_header,perfmon/pfmlib.h)
endif
ifndef WITH_LIBCURL
WITH_LIBCURL := $(call have_header,curl/curl.h)
endif
if_bpf = $(if $(filter 1,$(WITH_LIBBPF)),$(1))
if_pfm = $(if $(filter 1,$(WITH_LIBPFM)),$(1))
if_curl = $(if $(filter 1,$(WITH_LIBCURL)),$(1))

MODULES := liburing libzstd libxxhash libtracefs libtraceevent libelf libdw liblzma libseccomp libarchive zlib \
	$(call if_bpf,libbpf)
MODULE_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(MODULES) 2>/dev/null))
MODULE_LIBS := $(shell $(PKG_CONFIG) --libs $(MODULES) 2>/dev/null)

# No symbol names jemalloc, so a linker that drops unneeded libraries has to be told. Sanitizers bring their own.
ifeq ($(VARIANT),)
ALLOCATOR_LIBS := -Wl,--no-as-needed $(shell $(PKG_CONFIG) --libs jemalloc 2>/dev/null)
endif

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef -Wvla
VARIANT_asan := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
VARIANT_tsan := -O1 -fsanitize=thread
VARIANT_fuzz := $(VARIANT_asan) -fsanitize=fuzzer-no-link
ifeq ($(VARIANT),fuzz)
override CC := $(CLANG)
endif

ALL_CPPFLAGS := -D_GNU_SOURCE -DFASTREC_VERSION='"$(VERSION)"' $(call if_bpf,-DHAVE_LIBBPF) \
	$(call if_pfm,-DHAVE_LIBPFM) $(call if_curl,-DHAVE_LIBCURL) -Isrc -Itools -Itests -Ibench $(MODULE_CFLAGS) $(CPPFLAGS)
ALL_CFLAGS := -std=gnu11 -pthread $(WARNINGS) $(if $(WERROR),-Werror) $(CFLAGS) $(VARIANT_$(VARIANT))
LIBS := $(ALLOCATOR_LIBS) -Wl,--as-needed $(MODULE_LIBS) $(or $(call if_pfm,-ldl),$(call if_curl,-ldl)) -liberty -lm $(LDLIBS)

# Files named *.bpf.c are for the BPF target; the tests that load them compile them.
sources = $(sort $(shell find $(1) -name '*.c' ! -name '*.bpf.c' 2>/dev/null))
objects = $(patsubst %.c,$(OUT)/obj/%.o,$(call sources,$(1)))
SOURCES := $(call sources,src tools bench tests)

# A stamp holds a text and is touched only when that changes, so nothing outlives the flags or files that made it.
stamp = @mkdir -p $(@D); text=$(call quote,$(1)); \
	[ "$$text" = "$$(cat $@ 2>/dev/null)" ] || printf '%s\n' "$$text" >$@
COMPILE_STAMP := $(OUT)/compile.stamp
LINK_STAMP := $(OUT)/link.stamp

$(COMPILE_STAMP): FORCE | libraries
	$(call stamp,$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(shell $(CC) --version; cat Makefile mk/*.mk | cksum))

$(LINK_STAMP): FORCE
	$(call stamp,$(AR) $(LDFLAGS) $(LIBS) $(SOURCES))

# Names each missing library with its package, before the compiler can complain about a header.
libraries:
	@CC=$(call quote,$(CC) $(CPPFLAGS)) PKG_CONFIG=$(call quote,$(PKG_CONFIG)) scripts/find-libraries \
		$(MODULES) jemalloc libiberty $(call if_pfm,libpfm) $(call if_curl,libcurl)

$(OUT)/obj/%.o: %.c $(COMPILE_STAMP)
	@mkdir -p $(@D)
	$(call say,CC)$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(EXTRA_CFLAGS) -MMD -MP -c -o $@ $<

# EXTRA_CFLAGS and EXTRA_LIBS are for one target to set.
LINK = $(call say,LINK)mkdir -p $(@D) && $(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $(filter %.o %.a,$^) $(EXTRA_LIBS) $(LIBS)
ARCHIVE = $(call say,AR)rm -f $@ && $(AR) rcs $@ $(filter %.o,$^)

# All that the programs share.
LIBRARY := $(OUT)/libfastrec.a
$(LIBRARY): $(call objects,src tools/common) $(LINK_STAMP)
	$(ARCHIVE)

PROGRAMS := $(LIBRARY)
TEST_TARGETS :=
LINT_TARGETS :=

.PHONY: FORCE libraries
-include $(wildcard $(SOURCES:%.c=$(OUT)/obj/%.d))
