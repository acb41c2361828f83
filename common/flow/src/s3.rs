//! S3 clients, from the usual `AWS_*` variables.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{Certificate, ClientOptions, ObjectStore, RetryConfig};

use crate::{Error, Result};

/// Whose bucket it is. A source or an output may have variables of its own.
#[derive(Clone, Copy)]
pub enum Role {
    Store,
    Source,
    Output,
}

impl Role {
    fn prefix(self) -> &'static str {
        match self {
            Self::Store => "",
            Self::Source => "TAGMILL_SOURCE_",
            Self::Output => "TAGMILL_OUTPUT_",
        }
    }
}

/// Any one of these sets, complete, says where credentials come from.
const CREDENTIAL_SOURCES: [&[&str]; 5] = [
    &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
    &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
    &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
    &["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
    &["AWS_SKIP_SIGNATURE"],
];

type Variables = BTreeMap<String, String>;

pub(crate) fn is_role_variable(name: &str) -> bool {
    [Role::Source, Role::Output]
        .iter()
        .any(|role| name.strip_prefix(role.prefix()).is_some_and(|rest| rest.starts_with("AWS_")))
}

fn has_credentials(variables: &Variables) -> bool {
    CREDENTIAL_SOURCES.iter().any(|names| names.iter().all(|name| variables.contains_key(*name)))
}

/// The role's variables laid over the plain ones. Refused when they name no credentials, since the client
/// would then ask the cloud's metadata address.
fn resolve(environment: &Variables, role: Role, instance_credentials: bool) -> Result<Variables> {
    let under = |prefix: &str| -> Variables {
        let named = environment.iter().filter_map(|(name, value)| Some((name.strip_prefix(prefix)?, value)));
        named
            .filter(|(name, value)| name.starts_with("AWS_") && !value.is_empty())
            .filter(|(name, value)| *name != "AWS_SKIP_SIGNATURE" || *value == "true")
            .map(|(name, value)| (name.to_owned(), value.clone()))
            .collect()
    };
    let (mut variables, own) = (under(""), under(role.prefix()));
    let credential_names = || CREDENTIAL_SOURCES.into_iter().flatten().chain(&["AWS_SESSION_TOKEN"]);
    if credential_names().any(|name| own.contains_key(*name)) {
        variables.retain(|name, _| credential_names().all(|credential| credential != name));
    }
    variables.extend(own);
    if has_credentials(&variables) || instance_credentials {
        return Ok(variables);
    }
    Err(Error::permanent(
        "no S3 credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, use a web identity or container \
         role, or set TAGMILL_INSTANCE_CREDENTIALS=true to use this machine's instance role",
    ))
}

pub fn open(bucket: &str, role: Role, instance_credentials: bool) -> Result<Arc<dyn ObjectStore>> {
    let environment = crate::settings::environment().collect();
    let variables = resolve(&environment, role, instance_credentials)?;

    let endpoints = || variables.iter().filter(|(name, _)| name.starts_with("AWS_ENDPOINT"));
    for (name, endpoint) in endpoints() {
        let valid = |url: url::Url| url.scheme().starts_with("http") && url.password().is_none();
        if !endpoint.parse().is_ok_and(valid) {
            return Err(Error::Permanent(format!(
                "{name} must look like https://host:port, with no password"
            )));
        }
    }
    // A large object may take any time in all, so only silence times out.
    let mut client = ClientOptions::new()
        .with_timeout_disabled()
        .with_read_timeout(Duration::from_secs(60))
        .with_allow_http(endpoints().any(|(_, endpoint)| endpoint.starts_with("http://")));
    if let Some(path) = variables.get("AWS_CA_BUNDLE") {
        let unusable =
            |cause: &dyn std::fmt::Display| Error::Permanent(format!("AWS_CA_BUNDLE {path}: {cause}"));
        let pem = std::fs::read(path).map_err(|error| unusable(&error))?;
        let roots = Certificate::from_pem_bundle(&pem).map_err(|error| unusable(&error))?;
        client = roots.into_iter().fold(client, ClientOptions::with_root_certificate);
    }

    // Callers retry under their own deadlines; this only smooths over a dropped connection.
    let retry =
        RetryConfig { max_retries: 2, retry_timeout: Duration::from_secs(10), ..RetryConfig::default() };
    let mut builder = AmazonS3Builder::new().with_client_options(client).with_retry(retry);
    for (name, value) in &variables {
        if let Ok(key) = name.to_ascii_lowercase().parse::<AmazonS3ConfigKey>() {
            builder = builder.with_config(key, value);
        }
    }
    Ok(Arc::new(builder.with_bucket_name(bucket).build().map_err(Error::permanent)?))
}

/// An error's text up to the server's XML answer, which may quote the key id and the session token.
pub fn without_response(error: &str) -> &str {
    error.split_once("<?xml").map_or(error, |(before, _)| before.trim_end_matches([':', ' ']))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(pairs: &[(&str, &str)], role: Role) -> Result<Variables> {
        resolve(
            &pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
            role,
            false,
        )
    }

    #[test]
    fn incomplete_credentials_are_refused() {
        for pairs in [
            &[][..],
            &[("AWS_ACCESS_KEY_ID", "key")],
            &[("AWS_ACCESS_KEY_ID", ""), ("AWS_SECRET_ACCESS_KEY", "")],
            &[("AWS_ROLE_ARN", "role")],
            &[("AWS_SKIP_SIGNATURE", "false")],
            &[
                ("TAGMILL_SOURCE_AWS_ACCESS_KEY_ID", "key"),
                ("TAGMILL_SOURCE_AWS_SECRET_ACCESS_KEY", "secret"),
            ],
        ] {
            assert!(resolved(pairs, Role::Store).is_err(), "{pairs:?}");
        }
        assert!(resolve(&Variables::new(), Role::Store, true).is_ok());
    }

    #[test]
    fn a_source_with_its_own_keys_gets_none_of_the_stores() {
        let pairs = [
            ("AWS_ACCESS_KEY_ID", "store"),
            ("AWS_SECRET_ACCESS_KEY", "store"),
            ("AWS_SESSION_TOKEN", "store"),
            ("AWS_REGION", "eu-west-1"),
            ("TAGMILL_SOURCE_AWS_ACCESS_KEY_ID", "source"),
            ("TAGMILL_SOURCE_AWS_SECRET_ACCESS_KEY", "source"),
        ];
        let source = resolved(&pairs, Role::Source).unwrap();
        assert_eq!(source.values().collect::<Vec<_>>(), ["source", "eu-west-1", "source"]);
        assert_eq!(resolved(&pairs, Role::Output).unwrap()["AWS_SESSION_TOKEN"], "store");
    }
}
