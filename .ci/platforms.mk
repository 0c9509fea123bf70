# Other C libraries and allocators, which the tests marked `matrix` run their programs on.

OLD_GLIBCS := 2.17 2.28 2.34 2.39
$(foreach version,$(OLD_GLIBCS),$(eval CONDA_glibc-$(version) := sysroot_linux-64=$(version)))
CONDA_allocators-old := libjemalloc=5.2.1 gperftools=2.9.1 mimalloc=3.1.5
CONDA_allocators-new := libjemalloc=5.3.0 gperftools=2.18.1 mimalloc=3.4.1
PLATFORM_TOOLS := $(OLD_GLIBCS:%=glibc-%) allocators-old allocators-new debian-trixie debian-sid

$(TOOLS)/debian-trixie/.ready $(TOOLS)/debian-sid/.ready: $(TOOLS)/debian-%/.ready:
	rm -rf $(@D) && sh .ci/fetch-packages.sh $* $(@D) \
		libc6 libjemalloc2 libtcmalloc-minimal4t64 libmimalloc3
	touch $@
