//! Whether a page has content, or only stands in the way of it.

use lazy_regex::{regex, regex_replace_all};

use super::prose;
use crate::base::text::head;

/// A page with fewer words than this, besides its title, is an empty shell.
const MIN_WORDS: usize = 6;
/// Enough to get past the scripts of a challenge page.
const EXAMINED_CHARS: usize = 200_000;

struct Obstacle {
    reason: &'static str,
    /// A longer page that has these phrases is about them.
    max_words: usize,
    /// As [`prose::words`] writes them, separated by `|`.
    phrases: &'static str,
}

const OBSTACLES: [Obstacle; 4] = [
    Obstacle {
        reason: "a bot challenge",
        max_words: 400,
        phrases: "making sure you re not a bot|protected by anubis|our systems have detected unusual traffic",
    },
    Obstacle {
        reason: "a bot challenge",
        max_words: 150,
        phrases: "just a moment|checking your browser|checking if the site connection|verify you are human|\
            verifying you are human|verify that you are human|verify you are a human|confirm you are human|\
            prove you are human|prove you re human|are you a robot|are you a human|not a robot|not a bot|\
            complete the captcha|solve the captcha|complete the security check|performing security verification|\
            security of your connection|unusual traffic|attention required|you have been blocked|ray id|\
            press hold|press and hold|pardon our interruption|incapsula incident|cookies to continue|\
            enable js|client challenge|you ve been blocked|\
            人 机 验 证|安 全 验 证|输 入 验 证 码|拖 动 滑 块|访 问 过 于 频 繁|您 是 真 人|环 境 异 常",
    },
    Obstacle {
        reason: "an error page",
        max_words: 60,
        phrases: "404 not found|page not found|error 404|404 error|http 404|403 forbidden|error 403|http 403|\
            401 unauthorized|access denied|too many requests|internal server error|bad gateway|service unavailable|\
            gateway timeout|page does not exist|page doesn t exist|page could not be found|failed to fetch|\
            failed to scrape|failed to load|fetch failed|invalid api key|rate limit exceeded|sign in to continue|\
            log in to continue|was not found on this server|subscribe to continue|页 面 不 存 在|页 面 未 找 到|拒 绝 访 问",
    },
    Obstacle {
        reason: "an empty shell",
        max_words: 50,
        phrases: "enable javascript|javascript is required|requires javascript|javascript is disabled|\
            javascript enabled|turn on javascript|loading|page failed to be simplified|启 用 javascript",
    },
];

/// Why `text` is not the content of a page.
pub(super) fn flaw(text: &str) -> Option<&'static str> {
    let examined = head(text, EXAMINED_CHARS);
    let body = regex_replace_all!(r"(?im)^# .*$|<title\b[^<]*</title>", examined, "");
    let body = regex_replace_all!(r"https?://[^\s)<>\x22]+", &body, "");
    let length = prose::count(&prose::words(&body));
    if OBSTACLES.iter().all(|obstacle| length > obstacle.max_words) {
        return None;
    }
    let words = prose::words(examined);
    let is_there = |obstacle: &&Obstacle| {
        length <= obstacle.max_words && obstacle.phrases.split('|').any(|phrase| words.contains(&format!(" {phrase} ")))
    };
    let obstacle = OBSTACLES.iter().find(is_there).map(|obstacle| obstacle.reason);
    // Many servers report a failure as a success whose text says otherwise.
    let admission = regex!(
        r#"(?xi) ^\W*(?:(?:\w+\x20)?error\s*[:(0-9-]|failed\x20to|could\x20not|unable\x20to|no\x20(?:content|results?)\b)
        | "success":\s*false | "status":\s*"(?:error|failed) | "error":\s*(?:"[^"]|\{)"#
    );
    let admits_failure = || length <= 60 && admission.is_match(examined);
    obstacle.or_else(|| admits_failure().then_some("an error")).or((length < MIN_WORDS).then_some("an empty shell"))
}
