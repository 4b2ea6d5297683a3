//! robots.txt, by RFC 9309: a missing file allows everything, and a server error or a broken reply allows nothing.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crewcore::lock;
use url::Url;

use super::download::{Downloader, MAX_REDIRECTS, get, redirect};

/// The RFC asks that at least this much be read.
const MAX_BYTES: usize = 500 * 1024;
const KEPT_SITES: usize = 64;
const KEPT_FOR: Duration = Duration::from_secs(600);
const OVERRIDE: &str = "The user can override that with the setting `ignore_robots_txt`.";

#[derive(Default)]
pub(super) struct Robots(Mutex<VecDeque<Arc<Site>>>);

struct Site {
    file: Url,
    read_at: Instant,
    rules: robotxt::Robots,
}

impl Robots {
    pub async fn check(&self, url: &Url, downloader: &Downloader) -> Result<(), String> {
        let file = url.join("/robots.txt").map_err(|error| error.to_string())?;
        let kept = lock(&self.0).iter().find(|site| site.file == file && site.read_at.elapsed() < KEPT_FOR).cloned();
        let site = match kept {
            Some(site) => site,
            None => {
                let product = downloader.user_agent.split(['/', ' ']).next().unwrap_or_default();
                let rules = robotxt::Robots::parse(&read(file.clone(), downloader).await?, product);
                let site = Arc::new(Site { file, read_at: Instant::now(), rules });
                let mut sites = lock(&self.0);
                sites.truncate(KEPT_SITES - 1);
                sites.push_front(site.clone());
                site
            }
        };
        match site.rules.is_url_allowed(url) {
            true => Ok(()),
            false => Err(format!("{url} was not fetched, because the site's robots.txt disallows it. {OVERRIDE}")),
        }
    }
}

async fn read(mut file: Url, downloader: &Downloader) -> Result<Vec<u8>, String> {
    let mut text = Vec::new();
    for _ in 0..=MAX_REDIRECTS {
        let mut response = get(&downloader.client_for(&file).await?, &file).await?;
        if let Some(next) = redirect(&response) {
            file = next?;
            continue;
        }
        if response.status().is_server_error() {
            return Err(format!(
                "{file} answered HTTP {}, so nothing on the site may be fetched. {OVERRIDE}",
                response.status()
            ));
        }
        while response.status().is_success() && text.len() <= MAX_BYTES {
            // The part that is missing may hold a rule, so a file that breaks off counts as unreachable.
            let cut_short = |_| format!("{file} was cut short, so nothing on the site may be fetched. {OVERRIDE}");
            let Some(chunk) = response.chunk().await.map_err(cut_short)? else { break };
            text.extend_from_slice(&chunk);
        }
        break;
    }
    Ok(text)
}
