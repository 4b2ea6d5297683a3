//! Notes the URL and revision of a `cargo install --git`, so that `crew new --rust` can depend on the same code.
//! Also packs the binary's relocations where that is known to work.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if let Some(source) = git_source() {
        println!("cargo::rustc-env=CREW_GIT_SOURCE={source}");
    }
    // Unpacked, they are 2.7 MB that every start must read.
    if env::var("HOST") == env::var("TARGET") && glibc_version().is_some_and(|version| version >= (2, 36)) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc_version() -> Option<(u32, u32)> {
    let said = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = said.trim().strip_prefix("glibc ")?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

/// Cargo checks `git/db/NAME` out as `git/checkouts/NAME/SHORT_REVISION`, and only the first knows the URL.
fn git_source() -> Option<String> {
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR")?);
    let checkout = package.parent()?;
    let repository = checkout.parent()?;
    let short_revision = checkout.file_name()?.to_str()?;
    let checkouts = repository.parent().filter(|folder| folder.ends_with("checkouts"))?;
    let fetched =
        fs::read_to_string(checkouts.with_file_name("db").join(repository.file_name()?).join("FETCH_HEAD")).ok()?;
    let url = without_credentials(fetched.lines().next()?.rsplit([' ', '\t']).next()?);
    let url = if Path::new(&url).is_absolute() { format!("file://{url}") } else { url };
    Some(format!("{url}#{}", head(checkout).unwrap_or_else(|| short_revision.to_owned())))
}

fn head(checkout: &Path) -> Option<String> {
    let read = |name: &str| Some(fs::read_to_string(checkout.join(".git").join(name)).ok()?.trim().to_owned());
    let head = read("HEAD")?;
    head.strip_prefix("ref: ").map_or(Some(head.clone()), read)
}

fn without_credentials(url: &str) -> String {
    match url.split_once("://") {
        Some((scheme @ ("http" | "https"), rest)) => {
            let host_end = rest.find('/').unwrap_or(rest.len());
            format!("{scheme}://{}", &rest[rest[..host_end].rfind('@').map_or(0, |at| at + 1)..])
        }
        _ => url.to_owned(),
    }
}
