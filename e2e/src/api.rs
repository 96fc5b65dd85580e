//! The tests' own client for the API server. It shares no code with the operator's.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

#[derive(Clone)]
pub struct Api {
    client: Client,
    url: String,
    token: String,
}

/// What a watch reports. `Reset` comes before each list.
pub enum Seen {
    Reset,
    Put(Value),
    Gone(Value),
}

impl Api {
    pub fn new(url: &str, authority: &str, token: &str) -> Self {
        crate::choose_cryptography();
        let root = reqwest::Certificate::from_pem(authority.as_bytes()).expect("the CA is PEM");
        let client = Client::builder().no_proxy().tls_certs_only([root]).timeout(Duration::from_secs(120)).build();
        Self { client: client.expect("an HTTPS client"), url: url.into(), token: token.into() }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token)
    }

    /// The reply, or the status code and the message of a refusal.
    pub fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value, String> {
        let kind = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = self.request(method, path).header("content-type", kind);
        let response = request
            .body(body.map(Value::to_string).unwrap_or_default())
            .send()
            .map_err(|error| format!("{error:?}"))?;
        let status = response.status();
        let text = response.text().map_err(|error| error.to_string())?;
        let reply = serde_json::from_str(&text).unwrap_or(Value::String(text));
        if status.is_success() {
            Ok(reply)
        } else {
            Err(format!("{status}: {}", reply["message"].as_str().unwrap_or(&reply.to_string())))
        }
    }

    #[track_caller]
    fn must(&self, method: Method, path: &str, body: Option<&Value>) -> Value {
        match self.call(method.clone(), path, body) {
            Ok(reply) => reply,
            Err(error) => panic!("{method} {path}: {error}"),
        }
    }

    pub fn try_get(&self, path: &str) -> Result<Value, String> {
        self.call(Method::GET, path, None)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.must(Method::GET, path, None)
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path)["items"].take()).unwrap_or_default()
    }

    #[track_caller]
    pub fn post(&self, path: &str, object: &Value) -> Value {
        self.must(Method::POST, path, Some(object))
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: &Value) -> Value {
        self.must(Method::PATCH, path, Some(patch))
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.must(Method::DELETE, path, None);
    }

    /// Lists and watches on a thread of its own, through restarts of the server, until `see` returns false.
    pub fn watch(&self, path: &str, mut see: impl FnMut(Seen) -> bool + Send + 'static) {
        let (api, path) = (self.clone(), path.to_owned());
        std::thread::spawn(move || {
            while see(Seen::Reset) && api.list_and_watch(&path, &mut see) != Some(false) {
                std::thread::sleep(Duration::from_millis(300));
            }
        });
    }

    fn list_and_watch(&self, path: &str, see: &mut impl FnMut(Seen) -> bool) -> Option<bool> {
        let mut list = self.try_get(path).ok()?;
        if !list["items"].as_array_mut()?.drain(..).all(|item| see(Seen::Put(item))) {
            return Some(false);
        }
        let query = format!(
            "{path}?watch=1&allowWatchBookmarks=true&resourceVersion={}",
            list["metadata"]["resourceVersion"].as_str()?
        );
        let request = self.request(Method::GET, &query).timeout(Duration::from_secs(7200));
        for line in BufReader::new(request.send().ok()?).lines() {
            let mut event: Value = serde_json::from_str(&line.ok()?).ok()?;
            let object = event["object"].take();
            let goes_on = match event["type"].as_str()? {
                "ADDED" | "MODIFIED" => see(Seen::Put(object)),
                "DELETED" => see(Seen::Gone(object)),
                "BOOKMARK" => true,
                _ => return None,
            };
            if !goes_on {
                return Some(false);
            }
        }
        None
    }
}

/// The path of the collection that objects of this kind belong to.
pub fn collection(api_version: &str, kind: &str, namespace: Option<&str>) -> String {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    let namespace = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
    format!("/{root}/{api_version}{namespace}/{}s", kind.to_lowercase())
}

/// A string field, or empty.
pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}
