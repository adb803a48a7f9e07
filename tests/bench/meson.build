bench_programs += [['geometry', [files('geometry.c'), image_judge], harness_dep]]
bench_programs += [['blur', files('blur.c', 'feed.c'), [harness_dep, dependency('gstreamer-check-1.0')]]]
bench_programs += [['promises', files('promises.c', 'calls.c', 'feed.c'), [harness_dep, dependency('gstreamer-check-1.0')]]]
