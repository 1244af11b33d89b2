# The helper that turns layers into an image, which alone links libarchive.
PROGRAMS += build/libexec/voidseal-flatten

build/libexec/voidseal-flatten: $(call objects,$(wildcard host/flatten/helper/*.c)) build/core.a
	@$(LINK) -pie -lglib-2.0 -ljansson -larchive
