kernel_files += []
