//! Installs the servers of the longer tests ahead of them, so that no test competes with a build for the cores.

fn main() {
    std::thread::scope(|scope| {
        scope.spawn(|| e2e::tool("metrics-server"));
        scope.spawn(e2e::kafka_jars);
        ["kube-apiserver", "etcd", "kubectl", "valkey-server", "nats-server"]
            .iter()
            .for_each(|name| drop(e2e::tool(name)));
        ["rabbitmq-server", "postgresql", "moto", "prometheus_client", "redis-server=7.2.8"]
            .iter()
            .for_each(|name| drop(e2e::conda_programs(name)));
    });
}
