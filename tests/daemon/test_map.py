from tests.daemon.test_upgrade import upgraded  # noqa: F401


def test_a_graph_of_the_first_release_opens_can_be_corrected_and_gains_a_map(upgraded):  # noqa: F811
    client, graphs = upgraded.client(), upgraded.store.graphs
    assert graphs.newest().graph.memory.rows == {}
    assert client.get("/graph").status_code == 200
    assert len(client.get("/api/v1/graph").json()["edges"]) == 3

    upgraded.work()
    told = {"caller": "s0", "callee": "s1", "action": "confirm"}
    found = client.post("/api/v1/dependencies", json=told).json()["dependencies"]
    assert ("s0", "s1", "confirmed") in [(one["caller"], one["callee"], one["basis"]) for one in found]
    upgraded.service.learn()
    assert "s0" in graphs.newest().graph.memory.rows
