"""import-linter looks for cycles among siblings. This also finds one through a package's own `__init__`."""

import grimp


def test_no_module_imports_itself_by_way_of_others():
    graph = grimp.build_graph("coop_substrate", "quartermaster", cache_dir=None)
    in_a_cycle = {
        module
        for module in graph.modules
        for imported in graph.find_modules_directly_imported_by(module)
        if graph.chain_exists(imported, module)
    }
    assert in_a_cycle == set()
