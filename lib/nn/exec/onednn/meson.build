# Appends to nn_sources and nn_deps, and adds -DGS_HAVE_ONEDNN_EXECUTOR to nn_args.
