tool_programs += [['soak', files('history.c', 'soak.c', 'stream.c'), cards_dep]]
