tool_programs += [['soak', files('soak.c', 'stream.c'), cards_dep]]
