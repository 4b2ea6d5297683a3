use super::fields::Fields;
use super::node::Node;
use super::values::{FromNode, scalar};
use crate::base::problem::Problem;
use crate::spec::{Grant, OAuthSpec};

impl FromNode for OAuthSpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let mut fields = Fields::of("`oauth`", key, node, problems)?;
        let scopes: Vec<String> = fields.either("scopes", "scope").unwrap_or_default();
        let port = fields.node("callback_port");
        let oauth = Self {
            grant: fields.either("grant_type", "grant").unwrap_or_default(),
            client_id: fields.optional("client_id"),
            client_secret: fields.optional("client_secret"),
            client_metadata_url: fields.optional("client_metadata_url"),
            scopes: scopes.iter().flat_map(|scopes| scopes.split_whitespace()).map(str::to_owned).collect(),
            issuer: fields.optional("issuer"),
            callback_port: port
                .and_then(|port| scalar("callback_port", port, fields.problems, "a port", |text| text.parse().ok())),
            private_key: fields.optional("private_key"),
            signing_algorithm: fields.optional("signing_algorithm"),
        };
        fields.finish(&[]);
        Some(oauth)
    }
}

impl FromNode for Grant {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        scalar(key, node, problems, "`authorization_code` or `client_credentials`", |text| {
            match text.to_lowercase().replace('-', "_").as_str() {
                "authorization_code" => Some(Self::AuthorizationCode),
                "client_credentials" => Some(Self::ClientCredentials),
                _ => None,
            }
        })
    }
}
