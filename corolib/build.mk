# corolib, its libuv adapter, its examples and the demo.

COROLIB := $(BUILD)/lib/libcorolib.a
COROLIB_UV := $(BUILD)/lib/libcorolib-uv.a
COROLIB_HEADERS := $(patsubst corolib/%,%,$(wildcard corolib/include/*.h corolib/include/*/*.h))
COROLIB_PACKAGES := corolib corolib-uv
COROLIB_CFLAGS = -std=gnu11 -pthread -Icorolib/include $(CPPFLAGS) $(WARNINGS) $(CFLAGS)

corolib_objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))
COROLIB_OBJECTS := $(call corolib_objects,corolib/*/*.c corolib/examples/*/*.c)
SMALL_EXAMPLES := $(patsubst corolib/%.c,$(BUILD)/%,$(wildcard corolib/examples/*.c))
COROLIB_PROGRAMS := $(SMALL_EXAMPLES) $(BUILD)/examples/kv-server $(BUILD)/demo/demo

.PHONY: corolib install-corolib uninstall-corolib bench-corolib
corolib: $(COROLIB) $(COROLIB_UV) $(COROLIB_PROGRAMS)

$(COROLIB_OBJECTS): $(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(COROLIB_CFLAGS) -MD -MP -c $< -o $@

# The libraries are static, and fit for linking into shared ones.
$(call corolib_objects,corolib/src/*.c corolib/uv/*.c): \
	COROLIB_CFLAGS += -fPIC -fno-semantic-interposition
# frame.c names the GDB extension under a prefix, so it is compiled again when it is installed.
names_gdb_script = -DCORO_GDB_SCRIPT='"$(1)/share/coroscope/gdb/coroscope-gdb.py"'
$(BUILD)/obj/corolib/src/frame.o: COROLIB_CFLAGS += $(call names_gdb_script,$(abspath $(BUILD)))
$(COROLIB): $(call corolib_objects,corolib/src/*.c)
$(COROLIB_UV): $(call corolib_objects,corolib/uv/*.c)
$(COROLIB) $(COROLIB_UV):
	@mkdir -p $(@D) && rm -f $@
	$(AR) qcs $@ $^

$(SMALL_EXAMPLES): $(BUILD)/%: $(BUILD)/obj/corolib/%.o $(COROLIB)
$(BUILD)/demo/demo: $(call corolib_objects,corolib/examples/demo/*.c) $(COROLIB)
$(BUILD)/examples/kv-server: $(call corolib_objects,corolib/examples/kv-server/*.c) \
	$(COROLIB_UV) $(COROLIB)
$(COROLIB_PROGRAMS):
	@mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $^ $(if $(filter $(COROLIB_UV),$^),-luv) -o $@

bench-corolib:
	$(PYTHON) tests/bench/corolib/cost.py $(BUILD)/bench/corolib

install-corolib: $(COROLIB) $(COROLIB_UV)
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/lib" $^
	$(CC) $(COROLIB_CFLAGS) -fPIC -fno-semantic-interposition $(call names_gdb_script,$(PREFIX)) \
		-c corolib/src/frame.c -o $(BUILD)/lib/frame.o
	$(AR) rs "$(DESTDIR)$(PREFIX)/lib/libcorolib.a" $(BUILD)/lib/frame.o
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man3" corolib/corolib.3
	for header in $(COROLIB_HEADERS); do \
		install -D -m 644 corolib/$$header "$(DESTDIR)$(PREFIX)/$$header" || exit; done
	for package in $(COROLIB_PACKAGES); do \
		sed 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|' corolib/$$package.pc.in \
			>$(BUILD)/lib/$$package.pc && \
		install -D -m 644 -t "$(DESTDIR)$(PREFIX)/lib/pkgconfig" $(BUILD)/lib/$$package.pc || exit; done

uninstall-corolib:
	rm -rf $(foreach file,include/corolib include/corolib.h share/man/man3/corolib.3 \
		$(COROLIB_PACKAGES:%=lib/lib%.a) $(COROLIB_PACKAGES:%=lib/pkgconfig/%.pc), \
		"$(DESTDIR)$(PREFIX)/$(file)")

-include $(COROLIB_OBJECTS:.o=.d)
