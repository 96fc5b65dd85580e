//! moto, which imitates SQS and STS, and botocore, whose signatures are the reference for ours.

use std::process::Command;

use serde_json::{Value, json};

use crate::{Process, Scratch, conda_programs, eventually, free_port, http, try_output};

/// Signs a request again, at its own time and with the headers that it says it signed.
const SIGN: &str = r#"
import json, re, sys
from urllib.parse import unquote
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

given = json.load(sys.stdin)
proof = given["headers"].get("authorization") or unquote(given["url"])
names = re.search("SignedHeaders=([^,&]+)", proof)[1].split(";")
url = re.sub("&(X-Amz-Signature|User-Agent)=[^&]*", "", given["url"])
headers = {name: value for name, value in given["headers"].items() if name in names}
request = AWSRequest(given["method"], url, headers, given["body"].encode())
request.context["timestamp"] = headers.get("x-amz-date") or re.search("X-Amz-Date=([^&]+)", url)[1]
auth = SigV4Auth(Credentials("unused", given["secret"]), given["service"], "eu-west-1")
print(auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request))
"#;

pub struct Moto {
    pub url: String,
    _process: Process,
    _scratch: Scratch,
}

impl Default for Moto {
    fn default() -> Self {
        let (scratch, port) = (Scratch::default(), free_port());
        let mut command = Command::new(conda_programs("moto").join("moto_server"));
        command.args(["-H", "127.0.0.1", "-p", &port.to_string()]).env("AWS_EC2_METADATA_DISABLED", "true");
        let (process, url) =
            (Process::start(&mut command, scratch.path("moto.log")), format!("http://127.0.0.1:{port}"));
        eventually("moto to listen", || {
            std::net::TcpStream::connect(("127.0.0.1", port)).map_err(|_| process.log_tail())
        });
        Self { url, _process: process, _scratch: scratch }
    }
}

impl Moto {
    /// In eu-west-1. moto takes any signature.
    #[track_caller]
    pub fn sqs(&self, action: &str, body: Value) -> Value {
        let request = http().post(&self.url).header("x-amz-target", format!("AmazonSQS.{action}"));
        let request = request
            .header("authorization", "AWS4-HMAC-SHA256 Credential=a/20260101/eu-west-1/sqs/aws4_request, Signature=0");
        let request =
            request.header("content-type", "application/x-amz-json-1.0").timeout(std::time::Duration::from_secs(120));
        let reply = request
            .body(body.to_string())
            .send()
            .and_then(|reply| reply.error_for_status()?.text())
            .expect("moto answers");
        serde_json::from_str(&reply).unwrap_or_default()
    }

    /// What botocore makes the signature of a request in eu-west-1. It has `method`, `url`, `headers` and `body`.
    pub fn signature(request: &Value, service: &str, secret: &str) -> String {
        let given = crate::fixtures::merged(request.clone(), json!({"service": service, "secret": secret}));
        let signed =
            try_output(Command::new(conda_programs("moto").join("python")).args(["-c", SIGN]), &given.to_string());
        signed.expect("botocore signs it").trim().to_owned()
    }
}
