# Run by run.sh. The fuzzers need only the compiler's front half, so they skip the full build.
CC = clang
PACKAGES = glib-2.0 libprotobuf-c
CFLAGS = -std=c11 -D_GNU_SOURCE -O1 -gline-tables-only -MMD -I$(SOURCE)/lib -I. \
  $(shell pkg-config --cflags $(PACKAGES)) -fsanitize=fuzzer-no-link,address,undefined \
  -fno-sanitize-recover=all
LIBS = $(shell pkg-config --libs $(PACKAGES)) -lm

SCHEMA = nn/import/onnx/schema.pb-c
FOLDERS = ir import import/onnx import/tflite model passes
SOURCES = $(foreach folder,$(FOLDERS),$(wildcard $(SOURCE)/lib/nn/$(folder)/*.c)) \
  $(addprefix $(SOURCE)/lib/,base/cancel.c base/error.c base/escape.c base/file.c base/workers.c \
  nn/exec/reference/constants.c nn/exec/reference/operators.c)
OBJECTS = $(SOURCES:$(SOURCE)/%.c=%.o) $(SCHEMA).o
TARGETS = tests/fuzz/model.o tests/fuzz/text.o

all: fuzz-model fuzz-text

fuzz-model fuzz-text: fuzz-%: tests/fuzz/%.o $(OBJECTS)
	$(CC) -fsanitize=fuzzer,address,undefined -o $@ $^ $(LIBS)

$(filter-out $(SCHEMA).o,$(OBJECTS)) $(TARGETS): %.o: $(SOURCE)/%.c | $(SCHEMA).c
	mkdir -p $(@D)
	$(CC) $(CFLAGS) -c -o $@ $<

$(SCHEMA).c: $(SOURCE)/lib/nn/import/onnx/schema.proto
	mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

-include $(OBJECTS:.o=.d) $(TARGETS:.o=.d)
