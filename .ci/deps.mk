# What the build and the tests need, and installing whatever of it is missing.

BUILD_PACKAGES := build-essential pkg-config gdb python3 libdwarf-dev libunwind-dev libelf-dev \
	libisal-dev libzstd-dev libzydis-dev libiberty-dev libjansson-dev \
	libarchive-dev libdebuginfod-dev libuv1-dev
TEST_PACKAGES := clang libclang-rt-dev lld llvm libc6-dbg gdbserver valgrind git man-db libcmocka-dev \
	python3-pytest python3-pytest-xdist redis-tools graphviz elfutils zstd lz4 xz-utils \
	libjemalloc2 libtcmalloc-minimal4 libmimalloc2.0 musl-tools libboost1.81-dev \
	libboost-context1.81-dev libboost-fiber1.81-dev libboost-coroutine1.81-dev
MATRIX_PACKAGES := g++-aarch64-linux-gnu qemu-system-arm gdb-multiarch nodejs \
	qemu-utils python3-greenlet \
	clang-19 clang-22 dwz debuginfod libjemalloc-dev libgoogle-perftools-dev \
	chromium chromium-driver python3-selenium clang-format clang-tidy mypy time

# Unpacked, not installed: apt would remove libunwind-dev to make room for them.
LIBCXX_PACKAGES := libc++-19-dev libc++1-19 libc++abi-19-dev libc++abi1-19 libunwind-19 \
	libunwind-19-dev

# For arm64, unpacked: what coro links with there, and what the tests run in a virtual machine.
ARM64_PACKAGES := libdwarf-dev libelf-dev libisal-dev libzstd-dev libzydis-dev libiberty-dev \
	libjansson-dev libarchive13 libuv1-dev libstdc++6 busybox-static gdbserver \
	libboost-context1.81.0 libboost-fiber1.81.0

CONDA_gcc := gcc_linux-64=15 gxx_linux-64=15
CONDA_gdb := gdb=18
CONDA_gdb-12 := gdb=12
CONDA_gdb-11 := gdb=11 python=3.8
CONDA_boost := libboost-devel=1.91
CONDA_libdwarf := libdwarf=2.1 libdwarf-dev=2.1
CONDA_folly := folly=2026.01.19.00
CONDA_ruff := ruff=0.16.9
CONDA_rust := rust=1.95
CONDA_TOOLS := rust folly gcc gdb gdb-12 gdb-11 boost libdwarf ruff

include .ci/platforms.mk
CONDA_TOOLS += $(PLATFORM_TOOLS)

# Unpacked from each of these suites, for the versions of tokio and smol that they have.
CRATE_PACKAGES := librust-tokio-dev librust-futures-dev librust-smol-dev
CRATE_SUITES := bookworm trixie

APT := $(if $(filter 0,$(shell id -u)),,sudo) env DEBIAN_FRONTEND=noninteractive apt-get -qq

define install_missing
@missing=$$(for package in $(1); do \
	dpkg-query -W -f '$${db:Status-Status}\n' $$package 2>/dev/null | grep -qx installed || \
	echo $$package; done); \
if [ -n "$$missing" ]; then echo Installing $$missing; \
	$(APT) update && $(APT) install -y --no-install-recommends $$missing; fi
endef

.PHONY: deps deps-all

deps: ## install the Debian packages that the build and `make test` need
	$(call install_missing,$(BUILD_PACKAGES) $(TEST_PACKAGES))

deps-all: deps ## and what `test-all`, `lint` and `bench` need; needs micromamba
	$(call install_missing,$(MATRIX_PACKAGES))
	@$(MAKE) -s $(CRATE_SUITES:%=$(TOOLS)/crates-%/.ready)
	@$(MAKE) -s $(CONDA_TOOLS:%=$(TOOLS)/%/.ready) $(TOOLS)/arm64/.ready $(TOOLS)/libcxx/.ready

$(TOOLS)/arm64/.ready:
	rm -rf $(@D) && sh .ci/fetch-arm64.sh $(@D) $(ARM64_PACKAGES)
	touch $@

$(TOOLS)/libcxx/.ready:
	rm -rf $(@D) && mkdir -p $(@D) && $(APT) update
	cd $(@D) && apt-get -qq download $(LIBCXX_PACKAGES) && \
		for package in *.deb; do dpkg -x $$package . && rm $$package || exit; done
	touch $@

$(TOOLS)/crates-%/.ready:
	rm -rf $(@D) && .ci/fetch-crates.sh $* $(@D) $(CRATE_PACKAGES)
	touch $@

$(TOOLS)/%/.ready:
	@command -v micromamba >/dev/null || \
		{ echo "micromamba is needed for $(CONDA_$*); put it on the PATH" >&2; exit 1; }
	rm -rf $(@D) && micromamba create -q -y -p $(@D) -c conda-forge $(CONDA_$*)
	touch $@
