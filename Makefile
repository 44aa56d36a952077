# Plain `make` only builds. VARIANT=asan or VARIANT=tsan builds under build/VARIANT.
VERSION := 0.1.0
VARIANT ?=
OUT := build$(if $(VARIANT),/$(VARIANT))

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef -Wvla
PACKAGES := liburing libzstd libtracefs libtraceevent libelf libbpf
SANITIZE_asan := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZE_tsan := -fsanitize=thread

ALL_CPPFLAGS := -D_GNU_SOURCE -DFASTREC_VERSION='"$(VERSION)"' -DHAVE_LIBBPF -DHAVE_LIBPFM -Isrc \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES))) $(CPPFLAGS)
ALL_CFLAGS := -std=gnu11 -pthread $(WARNINGS) $(SANITIZE_$(VARIANT)) $(CFLAGS)
LIBS := $(if $(VARIANT),,-ljemalloc) -Wl,--as-needed $(shell pkg-config --libs $(PACKAGES)) -lpfm -lm

objects = $(patsubst %.c,$(OUT)/obj/%.o,$(sort $(shell find $(1) -name '*.c' 2>/dev/null)))
LIBRARY := $(OUT)/libfastrec.a

all: $(LIBRARY) $(if $(call objects,tools/fastrec),$(OUT)/fastrec) $(if $(call objects,tools/fastread),$(OUT)/fastread)

$(OUT)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(LIBRARY): $(call objects,src)
	rm -f $@ && $(AR) rcs $@ $^

$(OUT)/fastrec: $(call objects,tools/fastrec) $(LIBRARY)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(OUT)/fastread: $(call objects,tools/fastread) $(LIBRARY)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -liberty

clean:
	rm -rf build

.PHONY: all clean
-include $(shell find $(OUT)/obj -name '*.d' 2>/dev/null)
