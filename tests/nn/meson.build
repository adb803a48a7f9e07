test_programs += []
subdir('gpu')
subdir('onednn')
