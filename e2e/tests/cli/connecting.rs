//! Kubeconfigs that kubectl takes: proxies, plugins, OIDC and certificates. The server only says who called it.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use e2e::fixtures::merged;
use e2e::server::{Authority, Server};
use e2e::{Scratch, eventually, holds, try_output};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::offline;

static AUTHORITY: LazyLock<Authority> = LazyLock::new(Authority::default);

fn server(clients: Option<&Authority>) -> Server {
    let answer = async |headers: HeaderMap| {
        let caller = headers.get("authorization").map_or("nobody", |value| value.to_str().unwrap());
        (StatusCode::IM_A_TEAPOT, format!("called by <{caller}>"))
    };
    Server::https(Router::new().fallback(answer), &AUTHORITY, clients)
}

fn command(arguments: &str, scratch: &Scratch, cluster: Value, user: Value) -> Command {
    let trusting = json!({"certificate-authority-data": BASE64_STANDARD.encode(AUTHORITY.certificate())});
    let kubeconfig = json!({
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": merged(trusting, cluster)}],
        "users": [{"name": "it", "user": user}],
    });
    let mut command = offline(arguments);
    for name in ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY"] {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    let path = scratch.write("kubeconfig", format!("# Mine.\n{kubeconfig}"));
    command.env("KUBECONFIG", format!("/no/such/file:{}", path.display()));
    command
}

#[track_caller]
fn assert_says(command: &mut Command, words: &str) {
    let said = try_output(command, "").unwrap_err();
    assert!(said.contains(words), "{said}");
}

/// Speaks CONNECT and SOCKS5, and leads to `port` on loopback whatever is asked for. Returns its address and its log.
fn tunnel_to(port: u16) -> (String, Arc<Mutex<String>>) {
    let (listener, log) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(String::new())));
    let found = (listener.local_addr().unwrap().to_string(), log.clone());
    std::thread::spawn(move || {
        for mut near in listener.incoming().flatten() {
            let mut asked = [0; 1024];
            let mut length = near.read(&mut asked).unwrap();
            let reply: &[u8] = if asked[0] == 5 {
                near.write_all(&[5, 0]).unwrap();
                length = near.read(&mut asked).unwrap();
                &[5, 0, 0, 1, 127, 0, 0, 1, 0, 0]
            } else {
                b"HTTP/1.1 200 OK\r\n\r\n"
            };
            log.lock().push_str(&String::from_utf8_lossy(&asked[..length]));
            near.write_all(reply).unwrap();
            let far = TcpStream::connect(("127.0.0.1", port)).unwrap();
            for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    found
}

#[test]
fn proxies_apply_as_they_do_for_kubectl() {
    let (server, scratch) = (server(None), Scratch::default());
    let (proxy, log) = tunnel_to(server.port);
    let asked = |cluster: Value, variable: &str| {
        let mut command = command("resume web", &scratch, cluster, json!({"token": "mine"}));
        assert_says(command.env("HTTPS_PROXY", variable).env("NO_PROXY", "localhost,,.svc,"), "<Bearer mine>");
        std::mem::take(&mut *log.lock())
    };
    assert_eq!(asked(json!({"server": server.url()}), &proxy), "");

    let behind = json!({"server": "cluster.invalid:6443", "tls-server-name": "localhost", "proxy-url": ""});
    assert!(asked(behind.clone(), &proxy).starts_with("CONNECT cluster.invalid:6443 "));
    assert!(asked(behind.clone(), &format!("http://me:p%40ss@{proxy}")).contains(&BASE64_STANDARD.encode("me:p@ss")));
    assert!(asked(behind, &format!("socks5://{proxy}")).contains("\u{3}\u{f}cluster.invalid"));

    let own = json!({"server": format!("https://localhost:{}", server.port), "proxy-url": format!("http://{proxy}")});
    assert!(asked(own, "not a URL").starts_with("CONNECT localhost:"));

    let refusing = Server::http(Router::new().fallback(async || StatusCode::FORBIDDEN));
    let cluster = json!({"server": server.url(), "proxy-url": refusing.url()});
    assert_says(&mut command("resume web", &scratch, cluster, json!({})), "check the proxy");
}

/// Notes what it was told in the file `runs`.
fn plugin(scratch: &Scratch, status: Value) -> Value {
    let script = r#"echo "$KUBERNETES_EXEC_INFO" >> "$0"; printf %s "$PRINTED""#;
    json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "sh",
        "args": ["-c", script, scratch.write("runs", "")],
        "env": [{"name": "PRINTED", "value": json!({"kind": "ExecCredential", "status": status}).to_string()}],
        "interactiveMode": "IfAvailable",
        "provideClusterInfo": true,
    }})
}

fn runs(scratch: &Scratch) -> Vec<Value> {
    let text = std::fs::read_to_string(scratch.path("runs")).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_plugin_runs_once_for_a_token_or_a_certificate() {
    let (clients, scratch) = (Authority::default(), Scratch::default());
    let (server, own) = (server(Some(&clients)), clients.issue());
    let status = json!({"token": "printed", "clientCertificateData": own.certificate, "clientKeyData": own.key});
    let mut resume = command("resume web", &scratch, json!({"server": server.url()}), plugin(&scratch, status));
    assert_says(&mut resume, "<Bearer printed>");
    let [told] = &runs(&scratch)[..] else { panic!("{:?}", runs(&scratch)) };
    assert_eq!(
        [&told["spec"]["interactive"], &told["spec"]["cluster"]["server"]],
        [&json!(false), &json!(server.url())]
    );
}

#[test]
fn the_operator_runs_a_plugin_once_for_all_its_clients() {
    let (scratch, calls) = (Scratch::default(), Arc::new(Mutex::new(0)));
    let counted = calls.clone();
    let busy = async move || {
        *counted.lock() += 1;
        StatusCode::SERVICE_UNAVAILABLE
    };
    let server = Server::https(Router::new().fallback(busy), &AUTHORITY, None);
    let user = plugin(&scratch, json!({"token": "printed", "expirationTimestamp": "2999-01-01T00:00:00Z"}));
    let mut run = command("run --leader-elect --listen 127.0.0.1:0", &scratch, json!({"server": server.url()}), user);
    let _operator = e2e::Process::start(&mut run, scratch.path("log"));
    eventually("the operator to call", || holds!(*calls.lock() >= 2, "{} calls", calls.lock()));
    assert_eq!(runs(&scratch).len(), 1);
}

#[test]
fn each_login_works_or_names_its_remedy() {
    let (server, scratch) = (server(None), Scratch::default());
    let stranger = BASE64_STANDARD.encode(Authority::default().certificate());
    for (cluster, user, words) in [
        (json!({}), json!({"tokenFile": scratch.write("token", "filed\n"), "token": ""}), "<Bearer filed>"),
        (json!({}), json!({"token": "mine", "exec": {"command": "false"}}), "<Bearer mine>"),
        (json!({}), json!({"token": "two\nlines"}), "put it on one line"),
        (json!({}), json!({"exec": {"command": "/no/plugin", "installHint": "ask Sam"}}), "not installed; ask Sam"),
        (json!({}), json!({"exec": {"command": "false"}}), "log in again"),
        (json!({}), json!({"exec": {"command": "true"}}), "printed no ExecCredential"),
        (json!({}), json!({"exec": {"command": "true", "interactiveMode": "Always"}}), "not a terminal"),
        (json!({"certificate-authority-data": stranger}), json!({}), "correct certificate-authority"),
        (json!({"tls-server-name": "other"}), json!({}), "set tls-server-name"),
    ] {
        assert_says(
            &mut command("resume web", &scratch, merged(json!({"server": server.url()}), cluster), user),
            words,
        );
    }
}

#[test]
fn an_oidc_token_that_has_ended_is_refreshed_once_and_saved() {
    let token = |end: i64| format!("head.{}.mark", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": end}).to_string()));
    let (ended, fresh, forms) = (token(1), token(32_000_000_000), Arc::new(Mutex::new(Vec::new())));
    let (seen, reply) = (forms.clone(), json!({"id_token": fresh, "refresh_token": "second"}).to_string());
    let discovery = async |headers: HeaderMap| {
        json!({"token_endpoint": format!("https://{}/token", headers["host"].to_str().unwrap())}).to_string()
    };
    let grant = async move |form: String| {
        seen.lock().push(form);
        reply
    };
    let routes = Router::new().route("/.well-known/openid-configuration", get(discovery)).route("/token", post(grant));
    let (issuer, server, scratch) = (Server::https(routes, &AUTHORITY, None), server(None), Scratch::default());
    let user = json!({"auth-provider": {"name": "oidc", "config": {
        "client-id": "first-client",
        "id-token": ended,
        "refresh-token": "first",
        "idp-issuer-url": issuer.url(),
        "idp-certificate-authority-data": BASE64_STANDARD.encode(AUTHORITY.certificate()),
    }}});
    let mut resume = command("resume web", &scratch, json!({"server": server.url()}), user);
    let kubeconfig = || std::fs::read_to_string(scratch.path("kubeconfig")).unwrap();
    let before = kubeconfig();
    let expected = before.replace(&ended, &fresh).replace("\"first\"", "\"second\"");

    // A limit on the size of files stops even root, as a full disk does.
    let mut unsaved = Command::new("sh");
    unsaved.args(["-c", r#"trap '' XFSZ; ulimit -f 0; exec "$0" resume web"#]).arg(resume.get_program());
    let said = try_output(unsaved.env_clear().env("KUBECONFIG", scratch.path("kubeconfig")), "").unwrap_err();
    assert!(
        said.contains("warning: cannot save the new OIDC") && said.contains(&format!("<Bearer {fresh}>")),
        "{said}"
    );
    assert_eq!(kubeconfig(), before);
    forms.lock().clear();

    // Like a bind mount, a second link sees only what is written in place.
    std::fs::hard_link(scratch.path("kubeconfig"), scratch.path("link")).unwrap();
    for _ in 0..2 {
        assert_says(&mut resume, &format!("<Bearer {fresh}>"));
    }
    assert_eq!(*forms.lock(), ["grant_type=refresh_token&refresh_token=first"]);
    assert_eq!(std::fs::read_to_string(scratch.path("link")).unwrap(), expected);
}
