# Builds the C programs here against the installed library: make -C pipelines [OUT=FOLDER]
OUT ?= .
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -Wall
PACKAGES = gstreamer-gpuseg-1.0 gstreamer-app-1.0 OpenCL

all: $(patsubst %.c,$(OUT)/%,$(wildcard *.c))

$(OUT)/%: %.c
	$(CC) $(CPPFLAGS) $(CFLAGS) $< -o $@ $(LDFLAGS) $$($(PKG_CONFIG) --cflags --libs $(PACKAGES)) -ldl \
	  -Wl,-rpath,"$$($(PKG_CONFIG) --variable=libdir gstreamer-gpuseg-1.0)"
