//! KEDA's six Redis triggers: lists and streams, each on one server, on a cluster or behind sentinels.

use serde_json::{Value, json};

use super::fields::{Place, go_bool};
use super::keda_settings::{Setting, Surroundings};
use super::{Conversion, tidied};

pub const KINDS: [&str; 6] =
    ["redis", "redis-cluster", "redis-sentinel", "redis-streams", "redis-cluster-streams", "redis-sentinel-streams"];
const OF_LISTS: &str = "listName listLength activationListLength";
const OF_STREAMS: &str = "stream consumerGroup streamLength pendingEntriesCount lagCount activationLagCount";
/// Each of these may also end in `FromEnv`.
const OF_SERVERS: &str =
    "address addresses host hosts port ports username password sentinelMaster sentinelUsername sentinelPassword";
/// Reserved, so that an entry which was not filled in reaches no server.
const UNKNOWN_HOST: &str = "fill-in.invalid";

pub fn metric(trigger: &Place, kind: &str, around: &mut Surroundings, out: &mut Conversion) -> Option<Value> {
    let is_stream = kind.ends_with("-streams");
    let from_env = OF_SERVERS.replace(' ', "FromEnv ") + "FromEnv";
    let own = if is_stream { OF_STREAMS } else { OF_LISTS };
    let settings =
        trigger.get("metadata").only(&format!("{own} {OF_SERVERS} {from_env} databaseIndex enableTLS unsafeSsl"), out);
    let group = settings.get("consumerGroup").text().filter(|_| is_stream);
    let (key, amount, activation) = match (is_stream, &group) {
        (false, _) => ("listName", "listLength", "activationListLength"),
        (true, None) => ("stream", "streamLength", "activationLagCount"),
        (true, Some(_)) if settings.get("lagCount").text().is_some_and(|lag| lag != "0") => {
            ("stream", "lagCount", "activationLagCount")
        }
        (true, Some(_)) => ("stream", "pendingEntriesCount", "activationLagCount"),
    };
    let unread =
        ["streamLength", "lagCount", "pendingEntriesCount"].into_iter().filter(|name| is_stream && *name != amount);
    let unread = unread.map(|name| settings.get(name)).filter(Place::is_set);
    out.notes.extend(unread.map(|place| place.remark(format!("left out, since KEDA reads {amount} here"))));
    if group.is_some() {
        let kedas = if amount == "lagCount" { "only the unread ones" } else { "only those in hand" };
        let note = format!("the value is the group's unread entries plus those in hand, where KEDA counts {kedas}");
        out.notes.push(settings.get("consumerGroup").remark(note));
    }
    let amount = settings.get(amount).quantity(1, out).unwrap_or("5".into());
    let (key, target) = (settings.get(key).required(out), trigger.total_target(Some(amount), out));
    let source = Entry { trigger, around, out, places: String::new(), is_private: false }.add(kind)?;
    Some(json!({
        "type": "Redis",
        "redis": {"source": source, "key": key?, "group": group, "target": target?},
        "activation": settings.get(activation).quantity(0, out),
    }))
}

/// The trigger's entry in the operator's config, as it is being put together.
struct Entry<'a, 'b> {
    trigger: &'a Place<'a>,
    around: &'a mut Surroundings<'b>,
    out: &'a mut Conversion,
    /// Where the values are that the entry lacks. Two servers that are both unknown must not share a name.
    places: String,
    is_private: bool,
}

impl Entry<'_, '_> {
    /// Returns its name.
    fn add(mut self, kind: &str) -> Option<String> {
        let (settings, reference) = (self.trigger.get("metadata"), self.trigger.get("authenticationRef"));
        let is_unseen = reference.is_set() && self.around.authentication(self.trigger).is_none();
        if is_unseen {
            self.places += &reference.value.to_string();
            let note =
                "it is not in the input, so the source entry below lacks what it holds; give its file with -f too";
            self.out.notes.push(reference.remark(note));
        }
        if self
            .around
            .authentication(self.trigger)
            .is_some_and(|spec| spec["podIdentity"]["provider"].as_str().is_some_and(|one| one != "none"))
        {
            self.out.losses.push(
                reference.remark("Redis is reached with a password, not a cloud identity; keep KEDA for this workload"),
            );
        }
        if settings.get("unsafeSsl").flag(self.out) == Some(true) {
            let note = "certificates are always checked; add the server's CA to its source entry as caFile";
            self.out.notes.push(settings.get("unsafeSsl").remark(note));
        }
        let is_tls = settings.get("enableTLS").flag(self.out).unwrap_or_else(|| self.has_tls());
        let database =
            settings.get("databaseIndex").count(self.out).filter(|index| *index > 0 && !kind.contains("cluster"));
        let (scheme, path) =
            (if is_tls { "rediss" } else { "redis" }, database.map(|index| format!("/{index}")).unwrap_or_default());
        let hosts = self.hosts().or_else(|| is_unseen.then(|| vec![UNKNOWN_HOST.into()]));
        self.out.faults.extend(hosts.is_none().then(|| settings.remark("needs address, or host and port")));
        let mut urls: Vec<_> = hosts?.iter().map(|host| format!("{scheme}://{host}{path}")).collect();
        urls.truncate(if matches!(kind, "redis" | "redis-streams") { 1 } else { usize::MAX });

        let sentinel = kind.contains("sentinel").then(|| {
            let master = self.text("sentinelMaster", "fill-in").unwrap_or("fill-in".into());
            json!({"master": master, "basicAuth": self.login("sentinelUsername", "sentinelPassword")})
        });
        let [ca, cert, key] = ["ca", "cert", "key"].map(|name| is_tls.then(|| self.file(name)).flatten());
        let entry = tidied(json!({
            "address": urls.join(","),
            "cluster": kind.contains("cluster").then_some(true),
            "sentinel": sentinel,
            "basicAuth": self.login("username", "password"),
            "caFile": ca,
            "clientCertFile": cert,
            "clientKeyFile": key,
            // KEDA gave these credentials to this namespace alone.
            "namespaces": self.around.namespace.filter(|_| self.is_private).map(|namespace| [namespace]),
        }));
        let owner = format!("{}/{}", self.around.namespace.unwrap_or_default(), self.around.workload());
        let identity =
            if self.places.is_empty() { entry.to_string() } else { format!("{entry}{}{owner}", self.places) };
        Some(self.around.add_source("redis", urls.first()?, entry, &identity))
    }

    fn has_tls(&mut self) -> bool {
        match self.around.setting(self.trigger, "tls") {
            Some(Setting::Text(text)) => text == "enable" || go_bool(&text) == Some(true),
            Some(hidden) => {
                self.note(format!(
                    "tls is in {}; if it says disable, write redis:// in the source entry below",
                    hidden.place()
                ));
                true
            }
            None => false,
        }
    }

    /// Each as `host:port`.
    fn hosts(&mut self) -> Option<Vec<String>> {
        self.list(["address", "addresses"], UNKNOWN_HOST).or_else(|| {
            let (hosts, ports) = (self.list(["host", "hosts"], UNKNOWN_HOST)?, self.list(["port", "ports"], "6379")?);
            Some(hosts.iter().zip(ports.iter().cycle()).map(|(host, port)| format!("{host}:{port}")).collect())
        })
    }

    /// Under either of its spellings.
    fn list(&mut self, names: [&str; 2], unknown: &str) -> Option<Vec<String>> {
        let (name, text) = names.into_iter().find_map(|name| Some((name, self.text(name, unknown)?)))?;
        // KEDA takes no URL or connection string here, but people write one, and it may hold a password.
        if !text.chars().all(|one| one.is_ascii_alphanumeric() || ".-_:[], ".contains(one)) {
            self.places += &self.trigger.remark("").path;
            self.note(format!(
                "{name} holds more than hosts and ports; put those in place of {unknown} in the source entry below"
            ));
            return Some(vec![unknown.into()]);
        }
        Some(text.split(',').map(|one| one.trim().to_owned()).collect())
    }

    /// A setting that is no secret. If its value cannot be seen, `unknown` stands in.
    fn text(&mut self, name: &str, unknown: &str) -> Option<String> {
        match self.around.setting(self.trigger, name)? {
            Setting::Text(text) => Some(text),
            hidden => {
                self.places += &hidden.place();
                self.note(format!(
                    "{name} is in {}; put it in place of {unknown} in the source entry below",
                    hidden.place()
                ));
                Some(unknown.into())
            }
        }
    }

    fn login(&mut self, username: &str, password: &str) -> Option<Value> {
        let password_file = self.file(password)?;
        Some(match self.around.setting(self.trigger, username) {
            Some(Setting::Text(name)) => json!({"username": name, "passwordFile": password_file}),
            _ => json!({"usernameFile": self.file(username), "passwordFile": password_file}),
        })
    }

    /// Where the operator will find a secret setting, once it has been given it.
    fn file(&mut self, name: &str) -> Option<String> {
        let setting = self.around.setting(self.trigger, name)?;
        let (secret, key) = match &setting {
            Setting::Secret { name, key } => (name.clone(), key.as_str()),
            _ => (format!("{}-redis", self.around.workload()), name),
        };
        // The copies from all namespaces end up side by side.
        let secret = self.around.namespace.map_or(secret.clone(), |namespace| format!("{namespace}-{secret}"));
        self.is_private = true;
        self.note(format!(
            "{name} is in {}; put it in key {key} of a Secret {secret} in the operator's namespace, and add that to the chart's secrets",
            setting.place()
        ));
        Some(format!("/etc/trimtab-secrets/{secret}/{key}"))
    }

    fn note(&mut self, note: String) {
        self.out.notes.push(self.trigger.remark(note));
    }
}
