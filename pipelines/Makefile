# Builds the C programs here against the installed library: make -C pipelines [OUT=FOLDER]
OUT ?= .
CFLAGS ?= -O2 -Wall
PACKAGES = gstreamer-gpuseg-1.0 gstreamer-app-1.0 OpenCL

all: $(patsubst %.c,$(OUT)/%,$(wildcard *.c))

$(OUT)/%: %.c
	$(CC) $(CPPFLAGS) $(CFLAGS) $< -o $@ $(LDFLAGS) $$(pkg-config --cflags --libs $(PACKAGES)) -ldl \
	  -Wl,-rpath,"$$(pkg-config --variable=libdir gstreamer-gpuseg-1.0)"
