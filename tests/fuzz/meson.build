# The Makefile builds the fuzzers. This tells editors and the linter how their files compile.
static_library('gs-fuzz', 'model.c', 'run.c', 'text.c', 'weights.c', dependencies: segment_dep, build_by_default: false)
