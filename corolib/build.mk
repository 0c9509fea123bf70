# corolib, its libuv adapter, its examples and the demo.

COROLIB := $(BUILD)/lib/libcorolib.a
COROLIB_HEADERS := $(patsubst corolib/include/%,%,$(wildcard corolib/include/*.h corolib/include/*/*.h))
COROLIB_CFLAGS = -std=gnu11 -pthread -Icorolib/include $(CPPFLAGS) $(WARNINGS) $(CFLAGS)
corolib_objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))

COROLIB_OBJECTS := $(call corolib_objects,corolib/src/*.c)
COROLIB_ALL_OBJECTS := $(call corolib_objects,corolib/*/*.c corolib/examples/*/*.c)
SMALL_EXAMPLES := $(patsubst corolib/%.c,$(BUILD)/%,$(wildcard corolib/examples/*.c))

.PHONY: corolib install-corolib uninstall-corolib
corolib: $(COROLIB) $(SMALL_EXAMPLES) $(BUILD)/demo/demo

# The libraries are static, and fit for linking into shared ones.
$(COROLIB_OBJECTS): COROLIB_CFLAGS += -fPIC -fno-semantic-interposition

$(COROLIB_ALL_OBJECTS): $(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(COROLIB_CFLAGS) -MD -MP -c $< -o $@

$(COROLIB): $(COROLIB_OBJECTS)
	@mkdir -p $(@D) && rm -f $@
	$(AR) qcs $@ $^

$(SMALL_EXAMPLES): $(BUILD)/%: $(BUILD)/obj/corolib/%.o $(COROLIB)
$(BUILD)/demo/demo: $(call corolib_objects,corolib/examples/demo/*.c) $(COROLIB)
$(SMALL_EXAMPLES) $(BUILD)/demo/demo:
	@mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $^ -o $@

install-corolib: $(COROLIB)
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/lib" $^
	for header in $(COROLIB_HEADERS); do \
		install -D -m 644 corolib/include/$$header "$(DESTDIR)$(PREFIX)/include/$$header" || exit; done
	sed 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|' corolib/corolib.pc.in | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(PREFIX)/lib/pkgconfig/corolib.pc"

uninstall-corolib:
	rm -rf $(foreach file,include/corolib include/corolib.h lib/libcorolib.a \
		lib/pkgconfig/corolib.pc,"$(DESTDIR)$(PREFIX)/$(file)")

-include $(COROLIB_ALL_OBJECTS:.o=.d)
