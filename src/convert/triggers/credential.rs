//! Whether a setting that KEDA passes on as it is may be a credential, and so must not be printed.

const ANYWHERE: [&str; 11] = [
    "passw",
    "passphrase",
    "pwd",
    "secret",
    "token",
    "credential",
    "signature",
    "connection",
    "authoriz",
    "cookie",
    "jwt",
];
const ENDINGS: [&str; 7] = ["key", "pass", "auth", "sig", "dsn", "secret", "token"];

fn plain(name: &str) -> String {
    name.trim().to_lowercase().replace(['-', '_'], "")
}

pub fn may_be_credential(name: &str, value: &str) -> bool {
    // `targetConnections: 100` is an amount, but a password may be a number too.
    let is_named = |name: &str, is_number: bool| {
        let name = plain(name);
        let is_word = ANYWHERE.iter().any(|word| name.contains(word)) && (!is_number || name.contains("pass"));
        is_word || name == "code" || ENDINGS.iter().any(|ending| name.ends_with(ending))
    };
    let mut inner = value.split(['&', ';', '?', ' ', ',']).filter_map(|pair| pair.split_once('='));
    let has_login = value.split_once('@').is_some_and(|(before, _)| before.contains(':'));
    is_named(name, value.parse::<f64>().is_ok()) || has_login || inner.any(|(name, _)| is_named(name, false))
}

#[test]
fn it_goes_by_the_name_and_by_what_the_value_holds() {
    let secret = [
        ("Authorization", "x"),
        ("token", "123"),
        ("db", "u:x@tcp(db)/a"),
        ("db", "host=a password=x"),
        ("url", "http://a?api_key=x"),
    ];
    assert!(secret.iter().all(|(name, value)| may_be_credential(name, value)));
    let harmless =
        [("targetConnections", "100"), ("X-Scope-OrgID", "shop"), ("url", "http://a?queue=b"), ("owner", "a@b")];
    assert!(!harmless.iter().any(|(name, value)| may_be_credential(name, value)));
}
