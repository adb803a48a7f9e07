test_programs += [['device', files('device.c'), []]]
test_programs += [['shims', files('shims.c'), opencl_dep]]
