test_programs += []
subdir('gpu')
