//! Apache Kafka itself: some brokers, of which the first is the controller too.

use std::path::PathBuf;
use std::process::Command;

use crate::binaries::kafka_jars;
use crate::server::Authority;
use crate::{Process, Scratch, free_port, output};

const CLUSTER_ID: &str = "dHJpbXRhYi1lMmUta2Fmaw";

pub struct Kafka {
    pub brokers: Vec<Broker>,
    /// The authority of its certificates, and a client's certificate and key.
    pub certificates: [PathBuf; 3],
    _scratch: Scratch,
}

pub struct Broker {
    /// Anyone may do anything here.
    pub open: u16,
    /// TLS with a client certificate, and the user `reader` with the password `hunter2`, by PLAIN or SCRAM.
    pub secure: u16,
    /// With no TLS: SCRAM-SHA-256, or OAUTHBEARER, by which it refuses every token of AWS's.
    pub sasl: u16,
    pub process: Process,
}

fn java(flags: &[&str], class: &str) -> Command {
    let mut java = Command::new("java");
    // These make it start sooner on few cores.
    java.args(["-Xmx400m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]).args(flags);
    java.arg("-cp").arg(kafka_jars().join("*")).arg(class);
    java
}

impl Kafka {
    /// With `logs_requests`, each broker's log has a line for each request that it gets.
    pub fn start(logs_requests: bool) -> Self {
        Self::with_brokers(3, logs_requests)
    }

    pub fn with_brokers(count: usize, logs_requests: bool) -> Self {
        let (scratch, authority, controller) = (Scratch::default(), Authority::default(), free_port());
        let (own, ca) = (authority.issue(), scratch.write("ca.pem", authority.certificate()));
        let keystore = scratch.write("keystore.pem", own.key.clone() + &own.certificate);
        let start = |id: usize| {
            let [open, secure, sasl] = [(); 3].map(|()| free_port());
            let (role, more) = if id == 1 {
                (",controller", format!(",CONTROLLER://127.0.0.1:{controller}"))
            } else {
                Default::default()
            };
            let (data, module) = (scratch.path(&format!("data-{id}")), "org.apache.kafka.common.security");
            let settings = format!(
                "node.id={id}
                process.roles=broker{role}
                controller.quorum.voters=1@127.0.0.1:{controller}
                controller.listener.names=CONTROLLER
                inter.broker.listener.name=OPEN
                listeners=OPEN://127.0.0.1:{open},SECURE://127.0.0.1:{secure},SASL://127.0.0.1:{sasl}{more}
                listener.security.protocol.map=OPEN:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL,SASL:SASL_PLAINTEXT
                log.dirs={data}
                log.index.size.max.bytes=4096
                log.cleaner.dedupe.buffer.size=2000000
                offsets.topic.num.partitions=6
                offsets.topic.replication.factor={count}
                transaction.state.log.num.partitions=1
                transaction.state.log.min.isr=1
                transaction.state.log.replication.factor={count}
                authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
                super.users=User:ANONYMOUS
                ssl.keystore.type=PEM
                ssl.keystore.location={keystore}
                ssl.truststore.type=PEM
                ssl.truststore.location={ca}
                listener.name.secure.ssl.client.auth=required
                listener.name.secure.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
                listener.name.secure.connections.max.reauth.ms=4000
                listener.name.secure.plain.sasl.jaas.config={module}.plain.PlainLoginModule required user_reader=\"hunter2\";
                listener.name.secure.scram-sha-256.sasl.jaas.config={module}.scram.ScramLoginModule required;
                listener.name.secure.scram-sha-512.sasl.jaas.config={module}.scram.ScramLoginModule required;
                listener.name.sasl.sasl.enabled.mechanisms=OAUTHBEARER,SCRAM-SHA-256
                listener.name.sasl.scram-sha-256.sasl.jaas.config={module}.scram.ScramLoginModule required;
                listener.name.sasl.oauthbearer.sasl.jaas.config={module}.oauthbearer.OAuthBearerLoginModule required \
                unsecuredLoginStringClaim_sub=\"broker\";\n",
                data = data.display(),
                keystore = keystore.display(),
                ca = ca.display(),
            );
            let file = scratch.write(&format!("{id}.properties"), settings);
            if id == 1 {
                let users =
                    ["256", "512"].map(|bits| format!("--add-scram=SCRAM-SHA-{bits}=[name=reader,password=hunter2]"));
                output(
                    java(&[], "kafka.tools.StorageTool")
                        .args(["format", "-t", CLUSTER_ID, "-c"])
                        .arg(&file)
                        .args(users),
                );
            } else {
                // For a broker that is no controller, this is all that formatting does.
                scratch.write(
                    &format!("data-{id}/meta.properties"),
                    format!("version=1\nnode.id={id}\ncluster.id={CLUSTER_ID}\n"),
                );
            }
            let level = format!(
                "-Dorg.slf4j.simpleLogger.log.kafka.request.logger={}",
                if logs_requests { "debug" } else { "off" }
            );
            let mut command = java(&[&level], "kafka.Kafka");
            let process = Process::start(command.arg(file), scratch.path(&format!("{id}.log")));
            Broker { open, secure, sasl, process }
        };
        let brokers = (1..=count).map(start).collect();
        let certificates =
            [ca.clone(), scratch.write("client.pem", own.certificate), scratch.write("client.key", own.key)];
        let kafka = Self { brokers, certificates, _scratch: scratch };
        kafka.brokers.iter().for_each(Broker::await_start);
        kafka
    }

    /// All of the open ports.
    pub fn address(&self) -> String {
        self.brokers.iter().map(|broker| format!("127.0.0.1:{}", broker.open)).collect::<Vec<_>>().join(",")
    }

    /// By its position.
    pub fn restart(&mut self, at: usize) {
        let broker = &mut self.brokers[at];
        broker.process.restart();
        broker.await_start();
    }
}

impl Broker {
    fn await_start(&self) {
        crate::eventually_within(std::time::Duration::from_secs(240), "Kafka to start", || {
            crate::holds!(self.process.log().contains("Kafka Server started"), "{}", self.process.log_tail())
        });
    }
}
