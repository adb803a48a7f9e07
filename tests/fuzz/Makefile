# Run by run.sh. The fuzzers need only the compiler's front half, so they skip the full build.
CC = clang
PACKAGES = gdk-pixbuf-2.0 libcjson libprotobuf-c uchardet yaml-0.1 zlib
CFLAGS = -std=c11 -D_GNU_SOURCE -DGS_VERSION='"fuzz"' -O1 -gline-tables-only -MMD -MP -I$(SOURCE)/lib \
  -I$(SOURCE)/kernels -I. \
  $(shell pkg-config --cflags $(PACKAGES)) -fsanitize=fuzzer-no-link,address,undefined \
  -fno-sanitize-recover=all
LIBS = $(shell pkg-config --libs $(PACKAGES)) -lm

SCHEMA = nn/import/onnx/schema.pb-c
FOLDERS = nn/ir nn/eval nn/import nn/import/onnx nn/import/tflite nn/passes segment/decode segment/model segment/sam
# run.c stands in for the files that need a device.
SOURCES = $(filter-out %/run-once.c %/decode/dense.c %/decode/objects.c %/decode/prompted.c %/decode/scene.c,$(foreach folder,$(FOLDERS),$(wildcard $(SOURCE)/lib/$(folder)/*.c))) \
  $(addprefix $(SOURCE)/lib/base/,cache.c cancel.c document.c error.c escape.c file.c text.c workers.c) \
  $(SOURCE)/lib/segment/prepare.c $(SOURCE)/lib/segment/prompted/prompts.c $(SOURCE)/tests/fuzz/run.c
OBJECTS = $(SOURCES:$(SOURCE)/%.c=%.o) $(SCHEMA).o
TARGETS = tests/fuzz/model.o tests/fuzz/text.o tests/fuzz/weights.o

all: fuzz-model fuzz-text fuzz-weights

fuzz-model fuzz-text fuzz-weights: fuzz-%: tests/fuzz/%.o $(OBJECTS)
	$(CC) -fsanitize=fuzzer,address,undefined -o $@ $^ $(LIBS)

$(filter-out $(SCHEMA).o,$(OBJECTS)) $(TARGETS): %.o: $(SOURCE)/%.c | $(SCHEMA).c
	mkdir -p $(@D)
	$(CC) $(CFLAGS) -c -o $@ $<

$(SCHEMA).c: $(SOURCE)/lib/nn/import/onnx/schema.proto
	mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

-include $(OBJECTS:.o=.d) $(TARGETS:.o=.d)
