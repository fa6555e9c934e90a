# `make` builds build/keymoat. docs/development.md lists the other targets.

BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

# The loader searches them in this order, and most of the symbols that it looks up are libcrypto's own.
LIBRARIES := libcrypto libssl libuv libcares libnghttp2 yaml-0.1 jansson libseccomp libmnl libpsl libpcre2-8 \
             zlib libbrotlidec libzstd

# Debian 12 has llhttp only as generated C, whose strict mode is chosen when it is compiled.
ifeq ($(shell $(PKG_CONFIG) --exists libllhttp 2>/dev/null && echo yes),yes)
LIBRARIES += libllhttp
else
LLHTTP_SOURCES ?= /usr/share/llhttp
LLHTTP_FLAGS := -isystem /usr/share/include/llhttp -DLLHTTP_STRICT_MODE=1
LLHTTP_OBJECTS := $(patsubst %,$(BUILD)/llhttp/%.o,api http llhttp)
endif

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
            -Wvla -Wundef -Wwrite-strings -Wimplicit-fallthrough -Wno-format-truncation
HARDENING := -fPIE -fno-plt -fstack-protector-strong -fstack-clash-protection
ifdef SANITIZE
HARDENING += -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else
HARDENING += -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3
endif

SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -iquote . $(LLHTTP_FLAGS) \
               $(shell $(PKG_CONFIG) --cflags $(LIBRARIES)) $(CPPFLAGS)
COMPILE = $(CC) $(SOURCE_FLAGS) $(HARDENING) $(CFLAGS) -MMD -MP -c
LINK = $(CC) $(HARDENING) $(CFLAGS) -pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed $(LDFLAGS)
LINK_LIBRARIES = $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) $(LDLIBS)

objects_of = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1)/*.c $(1)/*/*.c))

# What each folder is linked with. A unit test gets no more, so reaching further fails to link.
base_OBJECTS := $(call objects_of,base)
rules_OBJECTS := $(call objects_of,rules) $(base_OBJECTS)
ca_OBJECTS := $(call objects_of,ca) $(base_OBJECTS)
audit_OBJECTS := $(call objects_of,audit) $(rules_OBJECTS)
proxy_OBJECTS := $(sort $(call objects_of,proxy) $(rules_OBJECTS) $(ca_OBJECTS) $(audit_OBJECTS) $(LLHTTP_OBJECTS))
sandbox_OBJECTS := $(sort $(call objects_of,sandbox) $(rules_OBJECTS) $(ca_OBJECTS))
OBJECTS := $(sort $(call objects_of,cli) $(proxy_OBJECTS) $(sandbox_OBJECTS))
ifdef SANITIZE
OBJECTS += $(BUILD)/tests/sanitizer_options.o
endif

# Targets that install packages then build in a second make, as this one asked pkg-config too early.
MAKEFLAGS += --no-print-directory
SAY := echo
IN_PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
BUILD_QUIETLY = $(MAKE) -q all || { echo "Building $(BUILD)/keymoat" && $(MAKE) $(IN_PARALLEL) SAY=: all; }

.DELETE_ON_ERROR:
.PHONY: all packages demo clean
all: $(BUILD)/keymoat

$(BUILD)/keymoat: $(OBJECTS)
	@$(SAY) "LD $@"
	@$(LINK) -o $@ $^ $(LINK_LIBRARIES)

$(BUILD)/%.o: %.c Makefile | $(BUILD)/packages.ok
	@mkdir -p $(@D)
	@$(SAY) "CC $<"
	@$(COMPILE) $(WARNINGS) $(if $(STRICT),-Werror) -o $@ $<

$(BUILD)/rules/presets/presets.o: $(wildcard rules/presets/*.yaml)
$(BUILD)/audit/report/page.o: audit/report/page.css audit/report/page.js

$(LLHTTP_OBJECTS): $(BUILD)/llhttp/%.o: Makefile | $(BUILD)/packages.ok
	@mkdir -p $(@D)
	@$(SAY) "CC $(LLHTTP_SOURCES)/$*.c"
	@$(COMPILE) -o $@ $(LLHTTP_SOURCES)/$*.c

$(BUILD)/packages.ok: tools/packages.txt
	@tools/packages check build
	@mkdir -p $(@D) && touch $@

packages:
	@tools/packages install build

demo:
	@tools/packages install build demo
	+@$(BUILD_QUIETLY)
	@$(BUILD)/keymoat demo

clean:
	rm -rf $(BUILD)

include deploy/deploy.mk tests/tests.mk tests/clients/clients.mk tests/deploy/deploy.mk tools/lint.mk
-include $(OBJECTS:.o=.d) $(wildcard $(BUILD)/tests/*/*/*.d)
