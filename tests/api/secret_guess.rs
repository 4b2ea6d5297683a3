//! Which values of settings are taken for secrets, when no name says so.

use crewcore::base::secret_guess::{name_suggests_a_secret, reads_as_plain};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[test]
fn words_paths_and_addresses_are_plain() {
    let plain = "production delete_file us-east-1 development read_file,write_file application/json Europe/Berlin \
        postgresql https://api.example.com/v1 localhost:8080 ./data/reports /srv/app/data.db 2026-07-28 192.168.1.10 \
        gpt-4o-mini en_US.UTF-8 ann@example.com readOnlyMode INFORMATION Zürich-Süd 生产环境的配置文件 my-project-staging \
        C:\\Users\\ann\\Documents text/event-stream python3.11 ap-southeast-2 kubernetes elasticsearch monitoring";
    let taken_for_secrets: Vec<_> = plain.split_whitespace().filter(|value| !reads_as_plain(value)).collect();
    assert_eq!(taken_for_secrets, [""; 0]);
}

#[test]
fn a_credential_among_plain_words_is_not() {
    for value in [
        "postgres://app:letmein@db/shop",
        "app:letmein@db",
        "Server=db;Password=letmein",
        "Bearer letmein",
        r#"{"token": "letmein"}"#,
        "https://host/mcp?api_key=letmein",
        "sk-test-value",
        "Summer2024!",
        "hunter2hunter2",
    ] {
        assert!(!reads_as_plain(value), "{value}");
    }
}

#[test]
fn a_name_suggests_a_secret_by_its_words() {
    for name in [
        "OPENAI_API_KEY",
        "apikey",
        "accessToken",
        "PGPASSWORD",
        "x-auth",
        "Cookie",
        "GITHUB_PAT",
        "SENTRY_DSN",
        "DB_PW",
    ] {
        assert!(name_suggests_a_secret(name), "{name}");
    }
    for name in ["NODE_ENV", "GIT_AUTHOR_NAME", "KEYWORDS", "PATH", "tools", "MAPPING", "DESIGN"] {
        assert!(!name_suggests_a_secret(name), "{name}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// In the shapes that services give their keys.
    #[test]
    fn no_key_reads_as_plain(key in prop_oneof![
        "[0-9a-f]{16,64}",
        "[A-Za-z0-9]{20,51}",
        "[a-z]{16,32}",
        "[A-Za-z0-9+/]{40}",
        "AIza[A-Za-z0-9_-]{35}",
        "AKIA[A-Z2-7]{16}",
        "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        "[a-z]{4}(-[a-z]{4}){3}",
        "[a-z]{4}( [a-z]{4}){3}",
        "[0-9]{9,10}:[A-Za-z0-9_-]{35}",
        "eyJ[A-Za-z0-9_-]{20}\\.[A-Za-z0-9_-]{30}\\.[A-Za-z0-9_-]{43}",
        "https://hooks\\.example\\.com/services/T[A-Z0-9]{8}/B[A-Z0-9]{8}/[A-Za-z0-9]{24}",
    ]) {
        prop_assert!(!reads_as_plain(&key));
    }
}
