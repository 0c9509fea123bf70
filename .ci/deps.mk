# What the build and the tests need, and installing whatever of it is missing.

# Debian 12 and 13 and Ubuntu 24.04 have these. Of `a|b`, the first that a release has is taken.
BUILD_PACKAGES := gcc libc6-dev pkg-config gdb python3 libdwarf-dev libunwind-dev libelf-dev \
	libisal-dev libzstd-dev libzydis-dev libiberty-dev libjansson-dev \
	libarchive-dev libdebuginfod-dev libuv1-dev
TEST_PACKAGES := build-essential clang libclang-rt-dev lld llvm libc6-dbg gdbserver valgrind git \
	man-db libcmocka-dev python3-pytest python3-pytest-xdist redis-tools graphviz elfutils zstd lz4 xz-utils \
	libjemalloc2 libtcmalloc-minimal4|libtcmalloc-minimal4t64 libmimalloc2.0|libmimalloc3 musl-tools \
	binutils-gold libboost1.81-dev|libboost1.83-dev \
	$(foreach name,context fiber coroutine,libboost-$(name)1.81-dev|libboost-$(name)1.83-dev)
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
CONDA_rust-arm64 := rust=1.94.0 rust-std-aarch64-unknown-linux-gnu=1.94.0
CONDA_TOOLS := rust rust-arm64 folly gcc gdb gdb-12 gdb-11 boost libdwarf ruff

include .ci/platforms.mk
CONDA_TOOLS += $(PLATFORM_TOOLS)

# Unpacked from each of these suites, for the versions of tokio and smol that they have.
CRATE_PACKAGES := librust-tokio-dev librust-futures-dev librust-smol-dev
CRATE_SUITES := bookworm trixie

APT := $(if $(filter 0,$(shell id -u)),,sudo) env DEBIAN_FRONTEND=noninteractive apt-get -qq

install_missing = @sh .ci/install-packages.sh $(foreach package,$(1),'$(package)')

.PHONY: deps deps-all

# So `make deps demo` brings only what the build needs, and `make deps test` the rest too.
WANTS_TESTS := $(filter test test-% fuzz bench lint deps-all,$(MAKECMDGOALS))

deps: ## install the Debian packages for the build, or with `test` beside it, for that too
	$(call install_missing,$(BUILD_PACKAGES) $(if $(WANTS_TESTS),$(TEST_PACKAGES)) \
		$(if $(filter deb,$(MAKECMDGOALS)),dpkg-dev))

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
