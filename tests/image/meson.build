image_judge = files('judge.c')
test_programs += [['image-pass', [files('pass.c'), image_judge], image_dep]]
test_programs += [['image-alpha', [files('alpha.c'), image_judge], image_dep]]
test_programs += [['image-light', [files('light.c'), image_judge], image_dep]]
test_programs += [['image-calibration', files('calibration.c'), image_dep]]
