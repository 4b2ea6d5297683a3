//! A loaded model, and one reply from it: free text until it begins a call, and then JSON that fits the tool.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use candle_core::quantized::gguf_file::Content;
use crewcore::values::model::{ModelError, ModelErrorKind, ModelReply, ModelRequest, ToolCall};
use crewinfer::Llama;
use llguidance::Matcher;
use serde_json::Value;

use super::grammar::Grammars;
use super::prompt::{self, CallStyle, THINKING_ENDS, THINKING_STARTS};
use super::sampling::Sampling;
use super::vocabulary::Vocabulary;
use super::{Caller, Result, Update, convert};

pub(super) struct Engine {
    network: Llama,
    vocabulary: Vocabulary,
    grammars: Grammars,
    style: CallStyle,
}

/// One reply in the making.
struct Draft<'a> {
    /// The prompt, and what has been written.
    tokens: Vec<u32>,
    /// The length at which the reply is cut.
    limit: usize,
    sampling: Sampling,
    caller: &'a Caller,
}

#[derive(PartialEq)]
enum End {
    Finished,
    Cue,
    Cut,
}

impl Engine {
    pub fn load(path: &Path, conversions: &Path, caller: &Caller) -> Result<Self> {
        let in_folder =
            path.is_dir().then(|| convert::Config::read(path).and_then(|_| Vocabulary::of_folder(path))).transpose()?;
        let weights = if path.is_dir() { convert::converted(path, conversions, caller)? } else { path.to_owned() };
        let file = File::open(&weights)?;
        let content = Content::read(&mut BufReader::new(&file));
        let length = file.metadata()?.len();
        let content = content.map_err(|error| format!("{} is not a whole GGUF file: {error}", weights.display()))?;
        let end_of = |tensor: &candle_core::quantized::gguf_file::TensorInfo| {
            let size = tensor.shape.elem_count() / tensor.ggml_dtype.block_size() * tensor.ggml_dtype.type_size();
            content.tensor_data_offset.saturating_add(tensor.offset).saturating_add(size as u64)
        };
        if content.tensor_infos.values().any(|tensor| end_of(tensor) > length) {
            return Err(format!("{} is cut short; delete it, and fetch it again", weights.display()).into());
        }
        let network = Llama::load(&content, &file, &|| caller.is_still_there())?;
        let vocabulary = in_folder.map_or_else(|| Vocabulary::of_gguf(&content, path), Ok)?;
        let style = CallStyle::of(&vocabulary.template);
        Ok(Self { grammars: Grammars::new(&vocabulary, network.vocabulary_size, &style)?, network, vocabulary, style })
    }

    pub fn reply(&mut self, request: &ModelRequest, sampling: Sampling, caller: &Caller) -> Result<ModelReply> {
        let thinks = sampling.thinking_tokens > 0 && prompt::can_think(&self.vocabulary.template);
        if sampling.thinking_tokens > 0 && !thinks {
            caller
                .tell(Update::Warning("this embedded model has no switch for thinking; remove `reasoning_effort`"))?;
        }
        let tokens = prompt::tokens(request, &self.style, &self.vocabulary, thinks)?;
        let read = tokens.len();
        let known = self.network.known(&tokens);
        let window = self.network.window;
        if read >= window {
            let fix = "lower `max_result_chars`, offer fewer tools, or narrow the task's `context`";
            let reason = format!("the prompt has {read} tokens, and its window holds {window}; {fix}");
            return Err(ModelError::new(ModelErrorKind::ContextOverflow, reason).into());
        }
        let mut draft = Draft { tokens, limit: window.min(read + sampling.max_tokens), sampling, caller };
        if thinks {
            self.think(&mut draft)?;
        }
        let answer_start = draft.tokens.len();
        let tools = request.callable_tools();
        let matcher = request.output_schema.as_ref().map(|schema| self.grammars.answer(schema)).transpose()?;
        let (text, mut end) = self.write(&mut draft, matcher, (!tools.is_empty()).then_some(self.style.cue), true)?;
        let mut reply = ModelReply::text(text);
        if end == End::Cue {
            // The token that ended the cue may have gone past it, so the call is begun afresh.
            draft.tokens.truncate(answer_start);
            draft.tokens.extend(self.vocabulary.encode(&format!("{}{}", reply.text, self.style.opening))?);
            let json;
            (json, end) = self.write(&mut draft, Some(self.grammars.call(tools, &self.style)?), None, false)?;
            reply.tool_calls.push(match serde_json::from_str::<Value>(&json) {
                Ok(mut call) => ToolCall::new(
                    call["name"].take().as_str().unwrap_or_default(),
                    call[self.style.arguments_key].take(),
                ),
                Err(_) => ToolCall::new(json.split('"').nth(3).unwrap_or("tool_call"), json.as_str()),
            });
        }
        reply = reply.with_usage(read as u64, (draft.tokens.len() - read) as u64);
        reply.truncated = end == End::Cut;
        reply.usage.cached_prompt_tokens = known as u64;
        Ok(reply)
    }

    /// Thinking is held to no schema and calls no tool. It is ended when it has used its share, so that an answer follows.
    fn think(&mut self, draft: &mut Draft<'_>) -> Result<()> {
        let (start, limit) = (draft.tokens.len(), draft.limit);
        draft.limit = start + draft.sampling.thinking_tokens.min((limit - start) / 2);
        draft.tokens.extend(self.vocabulary.encode(&format!("{THINKING_STARTS}\n"))?);
        let (_, end) = self.write(draft, None, Some(THINKING_ENDS), false)?;
        let closing = if end == End::Cue { "\n".to_owned() } else { format!("\n{THINKING_ENDS}\n") };
        draft.tokens.extend(self.vocabulary.encode(&closing)?);
        draft.limit = limit;
        Ok(())
    }

    /// Writes until the model or `matcher` is done, or the text reaches `cue`, which is left out of it.
    fn write(
        &mut self,
        draft: &mut Draft<'_>,
        mut matcher: Option<Matcher>,
        cue: Option<&str>,
        streams: bool,
    ) -> Result<(String, End)> {
        let stops = self.vocabulary.stops();
        let mut bytes = Vec::new();
        let mut shown = 0;
        let mut show = |text: &str| match text.get(shown..).filter(|_| streams) {
            Some(new) => draft.caller.tell(Update::Text(new.to_owned())).map(|()| shown = text.len()),
            None => Ok(()),
        };
        let end = loop {
            if matcher.as_ref().is_some_and(Matcher::is_stopped) {
                break End::Finished;
            } else if draft.tokens.len() >= draft.limit {
                break End::Cut;
            }
            let scores = self.network.next(&draft.tokens, &|| draft.caller.is_still_there())?;
            let mask = matcher.as_mut().map(Matcher::compute_mask_or_eos).transpose()?;
            let token = draft.sampling.pick(&scores, |token| mask.as_ref().is_none_or(|mask| mask.is_allowed(token)));
            let Some(token) = token.filter(|token| !stops.contains(token)) else { break End::Finished };
            matcher.iter_mut().try_for_each(|matcher| matcher.consume_token(token))?;
            draft.tokens.push(token);
            bytes.extend(self.grammars.bytes_of(token));

            let text = String::from_utf8_lossy(&bytes);
            if let Some((before, _)) = cue.and_then(|cue| text.split_once(cue)) {
                return show(before).map(|()| (before.to_owned(), End::Cue));
            }
            show(settled(&text, cue.unwrap_or_default()))?;
        };
        let text = String::from_utf8_lossy(&bytes).into_owned();
        show(&text).map(|()| (text, end))
    }
}

/// `text` without an end that may yet become a character, or the cue.
fn settled<'a>(text: &'a str, cue: &str) -> &'a str {
    let text = text.trim_end_matches(char::REPLACEMENT_CHARACTER);
    (1..cue.len()).rev().find_map(|length| text.strip_suffix(&cue[..length])).unwrap_or(text)
}
