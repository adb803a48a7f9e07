cards_lib = static_library('gs-test-cards', 'card.c', 'card-source.c', 'census.c',
  dependencies: harness_dep)
cards_dep = declare_dependency(link_with: cards_lib, dependencies: harness_dep)
