from tierwork.workers.sandbox.environment import node_headers


def test_addons_are_built_with_the_headers_of_the_node_on_path(tmp_path):
    for name in ("node/bin", "node/include/node", "links"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "node/bin/node").touch(0o755)
    (tmp_path / "links/node").symlink_to(tmp_path / "node/bin/node")
    assert node_headers(f"{tmp_path}/links") == {}

    (tmp_path / "node/include/node/node.h").touch()

    assert node_headers(f"{tmp_path}/links") == {"npm_config_nodedir": str(tmp_path.resolve() / "node")}
