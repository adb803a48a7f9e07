test_programs += []
bench_programs += [['geometry', [files('geometry.c'), image_judge], harness_dep]]
