from tierwork.workers.runtime.setup_inputs import Watch


def test_another_commit_of_a_submodule_calls_for_a_new_run(tmp_path, monkeypatch):
    monkeypatch.setenv("TIERWORK_HOME", str(tmp_path / "home"))
    (tmp_path / "library").mkdir()
    watch = Watch(tmp_path, {"library": "160000 commit old"}, "tree")
    watch.stop()

    assert watch.inputs([]).difference({"library": "160000 commit new"}, "other tree")
