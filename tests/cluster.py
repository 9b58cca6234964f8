"""A real Redis Cluster of three primaries on loopback."""

from contextlib import ExitStack

from redis.crc import key_slot

from tests.processes import RedisServer, free_port, wait_until


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.nodes, self.epochs = folder, [], 0

    def __enter__(self):
        for first, last in (0, 5460), (5461, 10922), (10923, 16383):
            self.nodes.append(self.add_node())
            self.nodes[-1].client.execute_command("CLUSTER ADDSLOTSRANGE", first, last)
        wait_until(self._is_ok)
        self.url = "redis://" + ",".join(f"127.0.0.1:{node.port}" for node in self.nodes)
        return self

    def add_node(self):
        bus = free_port()
        options = ["--cluster-enabled", "yes", "--cluster-port", bus]
        options += ["--cluster-allow-replica-migration", "no"]
        node = self.enter_context(RedisServer(self.folder, *options))
        node.id = node.client.execute_command("CLUSTER MYID").decode()
        self.epochs += 10  # a takeover takes the next
        node.client.execute_command("CLUSTER SET-CONFIG-EPOCH", self.epochs)
        for other in self.nodes:
            other.client.execute_command("CLUSTER MEET", "127.0.0.1", node.port, bus)
        wait_until(lambda: all(_knows(node, n) and _knows(n, node) for n in self.nodes))
        return node

    def add_replica(self, primary):
        replica = self.add_node()
        wait_until(lambda: replica.client.cluster("INFO")["cluster_state"] == "ok")
        replica.client.execute_command("CLUSTER REPLICATE", primary.id)
        return replica

    def promote(self, replica, dead):
        replica.client.execute_command("CLUSTER FAILOVER", "TAKEOVER")
        self.nodes[self.nodes.index(dead)] = replica
        for node in self.nodes:
            node.client.execute_command("CLUSTER FORGET", dead.id)
        wait_until(self._is_ok)

    def _is_ok(self):
        return all(node.client.cluster("INFO")["cluster_state"] == "ok" for node in self.nodes)

    def owner(self, key):
        slot = key_slot(key.encode())
        for first, last, (_, port, *_), *_ in self.nodes[0].client.execute_command(
            "CLUSTER", "SLOTS"
        ):
            if first <= slot <= last:
                return next(node for node in self.nodes if node.port == port)
        raise LookupError(key)

    def move_slot(self, key, random, meanwhile):
        """As `redis-cli --cluster reshard` does, calling `meanwhile` when one key has moved."""
        slot, source = key_slot(key.encode()), self.owner(key)
        target = random.choice([node for node in self.nodes if node is not source])
        target.client.execute_command("CLUSTER SETSLOT", slot, "IMPORTING", source.id)
        source.client.execute_command("CLUSTER SETSLOT", slot, "MIGRATING", target.id)
        while found := source.client.execute_command("CLUSTER GETKEYSINSLOT", slot, 1):
            source.client.migrate("127.0.0.1", target.port, found, 0, 10_000)
            meanwhile()
            meanwhile = lambda: None  # noqa: E731
        for node in sorted(self.nodes, key=lambda node: (node is not target, node is not source)):
            node.client.execute_command("CLUSTER SETSLOT", slot, "NODE", target.id)


def _knows(node, other):
    known = node.client.cluster("NODES").values()
    return any(each["node_id"] == other.id for each in known)
