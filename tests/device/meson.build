test_programs += [['device', files('device.c'), []]]
