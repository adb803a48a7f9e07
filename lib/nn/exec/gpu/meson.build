# Appends to nn_sources and nn_deps, and adds -DGS_HAVE_GPU_EXECUTOR to nn_args.
