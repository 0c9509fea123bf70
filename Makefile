# `make help` lists the targets.

VERSION := 0.2.0
BUILD ?= build
PREFIX ?= /usr/local
# Compilers, GDB and libraries newer than Debian's, for `make test-all` and `make lint`.
TOOLS ?= $(HOME)/.cache/coroscope/tools
PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 \
	-Wno-missing-field-initializers $(if $(WERROR),-Werror)

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.DEFAULT_GOAL := all
.PHONY: all help demo deb dist install uninstall clean

# Goals run in the order given, so `make deps demo` is safe with -j.
ifneq ($(filter deps deps-all,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

include .ci/deps.mk
include inspector/build.mk
-include corolib/build.mk
include tests/build.mk
-include tests/bench/build.mk
-include tests/fuzz/build.mk

all: coro corolib ## build coro, the GDB extension, corolib and its examples

demo: ## crash a small service, and explain its core
	@$(MAKE) -s -j$(JOBS) coro $(BUILD)/demo/demo
	@sh tests/support/dump-core.sh $(BUILD)/demo ./demo
	$(CORO) bt --all -c $(BUILD)/demo/core

install: install-coro install-corolib ## install under DESTDIR and PREFIX
uninstall: uninstall-coro uninstall-corolib ## remove what `install` put there

PACKAGE := $(BUILD)/package
deb: ## build a Debian package in the build folder
	rm -rf $(PACKAGE)
	$(MAKE) install PREFIX=/usr DESTDIR=$(abspath $(PACKAGE))/debian/coroscope
	sh .ci/make-deb.sh $(PACKAGE) $(VERSION) $(BUILD)

DIST := $(BUILD)/dist/coroscope-$(VERSION)
dist: ## build an archive that runs from any folder of another Linux host
	rm -rf $(DIST)
	@$(MAKE) -s -j$(JOBS) install-coro PREFIX= DESTDIR=$(abspath $(DIST))
	@CC='$(CC)' sh .ci/make-dist.sh $(DIST) $(BUILD)/coroscope-$(VERSION)-linux-$$(uname -m).tar.gz

clean: ## remove all that was built
	rm -rf $(BUILD)

help:
	@sed -n 's/^\([a-z-]*\):.* ## \(.*\)/\1\t\2/p' $(MAKEFILE_LIST) | expand -t 12
