//! Language models: chat and text generation.
//!
//! ```no_run
//! use treadle::llm::{Message, Model, Prompt};
//!
//! let model = Model::load(&treadle::Context::new()?, "HuggingFaceTB/SmolLM2-135M-Instruct")?;
//! let mut conversation = model.conversation(&Default::default())?;
//! let messages = [Message::new("user", "Why is the sky blue?")];
//! for piece in conversation.reply(Prompt::Chat(&messages), &model.sampling())? {
//!     print!("{}", piece?);
//! }
//! # Ok::<(), treadle::Error>(())
//! ```

use std::ffi::{CString, c_char};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::task::Poll;

use crate::call::{c_path, c_text};
use crate::{Context, DType, Error, Result, Tensor, sys};

/// One turn of a chat.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Message {
    /// Such as "system", "user" or "assistant".
    pub role: String,
    /// It stays text, even where it spells a special token.
    pub content: String,
}

impl Message {
    /// From its two fields.
    pub fn new(role: impl Into<String>, content: impl Into<String>) -> Self {
        Self { role: role.into(), content: content.into() }
    }
}

/// What a model is to continue.
#[derive(Clone, Copy, Debug)]
pub enum Prompt<'a> {
    /// The whole chat so far, which the model's template turns into text.
    Chat(&'a [Message]),
    /// The same with a JSON object of more variables for the template, such as "tools".
    ChatWith(&'a [Message], &'a str),
    /// Special tokens in it are recognised.
    Text(&'a str),
    /// Numbers of the model's vocabulary.
    Tokens(&'a [i32]),
}

/// Owns the strings that a C struct points at.
#[derive(Default)]
struct Texts(Vec<CString>);

impl Texts {
    fn add(&mut self, text: &str) -> Result<*const c_char> {
        self.0.push(c_text(text)?);
        Ok(self.0[self.0.len() - 1].as_ptr())
    }
}

impl Prompt<'_> {
    fn with_raw<T>(self, work: impl FnOnce(&sys::td_llm_prompt) -> Result<T>) -> Result<T> {
        let (mut texts, mut turns) = (Texts::default(), Vec::new());
        let mut raw = sys::td_llm_prompt { struct_size: size_of::<sys::td_llm_prompt>(), ..Default::default() };
        match self {
            Self::Chat(messages) | Self::ChatWith(messages, _) => {
                for message in messages {
                    turns.push(sys::td_llm_message {
                        role: texts.add(&message.role)?,
                        content: texts.add(&message.content)?,
                    });
                }
                (raw.messages, raw.message_count) = (turns.as_ptr(), turns.len());
                raw.variables = if let Self::ChatWith(_, variables) = self { texts.add(variables)? } else { null() };
            }
            Self::Text("") => raw.text = c"".as_ptr(),
            Self::Text(text) => (raw.text, raw.text_size) = (text.as_ptr().cast(), text.len()),
            Self::Tokens(tokens) => (raw.tokens, raw.token_count) = (tokens.as_ptr(), tokens.len()),
        }
        work(&raw)
    }
}

macro_rules! sampling {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        /// How a reply is drawn and where it ends. Zero turns each off, so the default takes the likeliest token.
        /// [`Model::sampling`] gives what a model recommends.
        #[derive(Clone, Debug, Default)]
        pub struct Sampling {
            $($(#[$doc])* pub $name: $type,)*
            /// The reply ends before the first of these.
            pub stops: Vec<String>,
        }

        impl Sampling {
            fn from_raw(raw: &sys::td_llm_options) -> Self {
                Self { $($name: raw.$name,)* stops: Vec::new() }
            }

            fn to_raw(&self, stops: &[*const c_char]) -> sys::td_llm_options {
                let struct_size = size_of::<sys::td_llm_options>();
                sys::td_llm_options { struct_size, $($name: self.$name,)* stops: stops.as_ptr(), stop_count: stops.len(), ..Default::default() }
            }
        }
    };
}

sampling! {
    /// The most to write.
    tokens: i32,
    /// Divides the logits.
    temperature: f64,
    /// Keeps so many of the likeliest tokens.
    top_k: i32,
    /// Keeps the fewest whose probabilities add up to this.
    top_p: f64,
    /// Keeps those with at least this share of the likeliest one's probability.
    min_p: f64,
    /// As in transformers.
    repetition_penalty: f64,
    /// Taken from the logit of each token that the reply has used.
    presence_penalty: f64,
    /// The same, once for each use.
    frequency_penalty: f64,
    /// The penalties count only so many of the last tokens.
    penalty_window: i32,
    /// Of the draws.
    seed: u64,
    /// Go on past the model's end tokens.
    ignore_end: bool,
}

/// The size of a conversation. Zero means the default.
#[derive(Clone, Debug, Default)]
pub struct ConversationOptions {
    /// The most tokens that it may hold; by default the model's.
    pub context: i32,
    /// The tokens to make room for at once. Past them the cache grows on demand.
    pub reserve: i32,
    /// The most tokens of a prompt that one [`Reply::poll`] gives the device.
    pub pass_tokens: i32,
    /// F32 or F16.
    pub cache_dtype: DType,
}

/// A model's weights, tokenizer and chat template. They last until its conversations have been dropped too.
#[derive(Debug)]
pub struct Model {
    raw: *mut sys::td_llm,
    context: Context,
}

/// A sequence of tokens with its cached keys and values.
#[derive(Debug)]
pub struct Conversation {
    raw: *mut sys::td_llm_conversation,
    context: Context,
}

// SAFETY: the handles are used only under their context's lock.
unsafe impl Send for Model {}
unsafe impl Sync for Model {}
unsafe impl Send for Conversation {}
unsafe impl Sync for Conversation {}

unsafe fn slice<'a, T>(values: *const T, count: usize) -> &'a [T] {
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(values, count) } }
}

impl Model {
    /// Loads a Hugging Face folder or a GGUF file. A name that is no path, OWNER/MODEL or OWNER/MODEL/FILE.gguf, is
    /// fetched from the hub into its usual cache.
    pub fn load(context: &Context, name: impl AsRef<Path>) -> Result<Self> {
        let (name, mut path) = (c_path(name.as_ref())?, [0; 4096]);
        Error::catch(|error| unsafe {
            sys::td_llm_fetch(name.as_ptr(), path.as_mut_ptr(), path.len(), None, null_mut(), error)
        })?;
        let model = Self {
            raw: Error::catch_null(|error| unsafe { sys::td_llm_open(path.as_ptr(), error) })?,
            context: context.clone(),
        };
        context
            .run(|call, error| Ok(unsafe { sys::td_llm_load(model.raw, call.context(), None, null_mut(), error) }))?;
        Ok(model)
    }

    /// What the checkpoint recommends.
    pub fn sampling(&self) -> Sampling {
        let (_lock, mut raw) = (self.context.lock(), Sampling::default().to_raw(&[]));
        unsafe { sys::td_llm_default_options(self.raw, &raw mut raw) };
        Sampling::from_raw(&raw)
    }

    /// A prompt's tokens.
    pub fn encode(&self, prompt: Prompt) -> Result<Vec<i32>> {
        let (_lock, mut tokens, mut count) = (self.context.lock(), null(), 0);
        prompt.with_raw(|prompt| {
            Error::catch(|error| unsafe {
                sys::td_llm_encode(self.raw, prompt, &raw mut tokens, &raw mut count, error)
            })
        })?;
        Ok(unsafe { slice(tokens, count) }.to_vec())
    }

    /// The text of tokens, without the special ones.
    pub fn decode(&self, tokens: &[i32]) -> Result<String> {
        let (_lock, mut text) = (self.context.lock(), sys::td_string::default());
        Error::catch(|error| unsafe {
            sys::td_llm_decode(self.raw, tokens.as_ptr(), tokens.len(), &raw mut text, error)
        })?;
        Ok(String::from_utf8_lossy(unsafe { slice(text.text.cast(), text.size) }).into_owned())
    }

    /// Begins a conversation, with a cache of its own.
    pub fn conversation(&self, options: &ConversationOptions) -> Result<Conversation> {
        let desc = sys::td_llm_conversation_desc {
            struct_size: size_of::<sys::td_llm_conversation_desc>(),
            context: options.context,
            reserve: options.reserve,
            pass_tokens: options.pass_tokens,
            cache_dtype: options.cache_dtype as _,
            ..Default::default()
        };
        let _call = self.context.call();
        let raw = Error::catch_null(|error| unsafe { sys::td_llm_conversation_create(self.raw, &desc, error) })?;
        Ok(Conversation { raw, context: self.context.clone() })
    }
}

impl Conversation {
    /// Begins a reply. The tokens that the prompt shares with what the conversation holds are not computed again.
    pub fn reply(&mut self, prompt: Prompt, sampling: &Sampling) -> Result<Reply<'_>> {
        let mut texts = Texts::default();
        let stops = sampling.stops.iter().map(|stop| texts.add(stop)).collect::<Result<Vec<_>>>()?;
        let start = |prompt: &_, error| unsafe { sys::td_llm_start(self.raw, prompt, &sampling.to_raw(&stops), error) };
        prompt.with_raw(|prompt| self.context.run(|_, error| Ok(start(prompt, error))))?;
        Ok(Reply { conversation: self, finish: None })
    }

    /// The scores for the token after each of `tokens` from number `first` on, as (tokens, vocabulary).
    pub fn logits(&mut self, tokens: &[i32], first: usize) -> Tensor {
        self.context.op(|_| Ok(unsafe { sys::td_llm_logits(self.raw, tokens.as_ptr(), tokens.len(), first) }))
    }
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Finish {
    /// The model wrote an end token.
    End,
    /// It wrote one of the stops.
    Stop,
    /// It wrote the most tokens.
    Length,
    /// The context is full.
    Context,
    /// There was an error.
    Failed,
}

/// A reply's pieces of text, one for each token. Iterating waits for each, and dropping it ends the reply.
#[derive(Debug)]
pub struct Reply<'a> {
    conversation: &'a mut Conversation,
    finish: Option<Finish>,
}

type Take =
    unsafe extern "C" fn(*mut sys::td_llm_conversation, *mut sys::td_llm_piece, *mut sys::td_error) -> sys::td_status;

impl Reply<'_> {
    fn take_with(&mut self, take: Take) -> Poll<Option<Result<String>>> {
        if self.finish.is_some() {
            return Poll::Ready(None);
        }
        let _call = self.conversation.context.call();
        let mut piece = sys::td_llm_piece { struct_size: size_of::<sys::td_llm_piece>(), ..Default::default() };
        let taken = Error::catch(|error| unsafe { take(self.conversation.raw, &raw mut piece, error) });
        self.finish = match piece.finish {
            _ if taken.is_err() => Some(Finish::Failed),
            sys::TD_LLM_FINISH_NONE if piece.token < 0 => return Poll::Pending,
            sys::TD_LLM_FINISH_NONE => None,
            sys::TD_LLM_FINISH_END => Some(Finish::End),
            sys::TD_LLM_FINISH_STOP => Some(Finish::Stop),
            sys::TD_LLM_FINISH_LENGTH => Some(Finish::Length),
            sys::TD_LLM_FINISH_CONTEXT => Some(Finish::Context),
            _ => Some(Finish::Failed),
        };
        Poll::Ready(Some(
            taken.map(|()| String::from_utf8_lossy(unsafe { slice(piece.text.cast(), piece.size) }).into_owned()),
        ))
    }

    /// As `next`, but never waits, so it can be called once a frame.
    pub fn poll(&mut self) -> Poll<Option<Result<String>>> {
        self.take_with(sys::td_llm_poll)
    }

    /// Why it ended, once it has.
    pub fn finish(&self) -> Option<Finish> {
        self.finish
    }
}

impl Iterator for Reply<'_> {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Result<String>> {
        loop {
            if let Poll::Ready(piece) = self.take_with(sys::td_llm_next) {
                return piece;
            }
        }
    }
}

impl Drop for Reply<'_> {
    fn drop(&mut self) {
        let _call = self.conversation.context.call();
        unsafe { sys::td_llm_cancel(self.conversation.raw) }
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        let _call = self.context.call();
        unsafe { sys::td_llm_conversation_destroy(self.raw) }
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let _call = self.context.call();
        unsafe { sys::td_llm_close(self.raw) }
    }
}
