//! The builder calls that a checked `#[crew]` stands for.

use crewcore::spec::CrewSpec;
use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Ident, ItemImpl, Result};

use super::files::Files;
use super::members::{Kind, Member, referent};
use crate::settings::{Settings, items};
use crate::{crewkit, outcome_of};

/// The body of `crew_builder`.
pub(super) fn builder(
    settings: &Settings,
    files: &Files,
    declared: &CrewSpec,
    members: &[Member],
    block: &ItemImpl,
) -> Result<TokenStream> {
    let embedded = embedded(files);
    let own = settings.0.iter().filter(|(key, _)| !["config", "agents", "tasks"].iter().any(|file| key == file));
    let own = own.map(|(key, value)| crew_call(key, value)).collect::<Result<Vec<_>>>()?;
    let steps = members.iter().map(|member| step(member, declared)).collect::<Result<Vec<_>>>()?;
    let hooks = hooks(members, block);
    Ok(quote! {
        let __builder = #embedded #(#own)*;
        #(#steps)*
        #hooks
    })
}

fn embedded(files: &Files) -> TokenStream {
    let crewkit = crewkit();
    let sources = files.sources.iter().map(|file| {
        let part = format_ident!("{}", format!("{:?}", file.part));
        let name = &file.name;
        let text = &file.text;
        quote!((#crewkit::internal::macros::Part::#part, #name, #text))
    });
    let others = files.others.iter().map(|(path, text)| quote!((#path, #text)));
    let watched = files.watched.iter().map(|path| path.display().to_string());
    quote!({
        // The text was decoded at compile time. Naming the files here makes cargo rebuild when one changes.
        #(const _: &[u8] = ::core::include_bytes!(#watched);)*
        #crewkit::internal::macros::embedded(&[#(#sources),*], &[#(#others),*])
    })
}

fn step(member: &Member, declared: &CrewSpec) -> Result<TokenStream> {
    let crewkit = crewkit();
    let ident = &member.ident;
    let name = member.name();
    let (kind, add, edit, is_in_yaml) = match member.kind {
        Kind::Agent => (quote!(Agent), quote!(agent), quote!(edit_agent), declared.agents.contains_key(&name)),
        Kind::Task => (quote!(Task), quote!(task), quote!(edit_task), declared.tasks.contains_key(&name)),
        Kind::McpServers => {
            return Ok(quote_spanned! {ident.span()=>
                let __builder = ::core::iter::IntoIterator::into_iter(self.#ident())
                    .fold(__builder, |builder, server| builder.mcp_server(server));
            });
        }
        Kind::BeforeKickoff | Kind::AfterKickoff => return Ok(TokenStream::new()),
    };
    let blanks = std::iter::repeat_n("", if member.kind == Kind::Agent { 3 } else { 2 });
    let blank =
        (!is_in_yaml).then(|| quote_spanned!(ident.span()=> .#add(#crewkit::#kind::new(#(#blanks),*).name(#name))));
    let calls = member.settings.0.iter().map(|(key, value)| call(key, value)).collect::<Result<Vec<_>>>()?;
    let mut edited = quote!(__declared #(#calls)*);
    if member.is_called {
        edited = quote_spanned!(ident.span()=> self.#ident(#edited));
    }
    Ok(quote_spanned!(ident.span()=> let __builder = __builder #blank.#edit(#name, |__declared| #edited);))
}

/// A setting of `#[crew]`. Code that is named there is only registered, for the YAML to name.
fn crew_call(key: &Ident, value: &Expr) -> Result<TokenStream> {
    let key_name = key.to_string();
    let register = |item: &Expr| Ident::new(&format!("register_{}", key_name.trim_end_matches('s')), item.span());
    let one = |item: &Expr| match (key_name.as_str(), register(item)) {
        ("inputs", _) => with_arguments("input", item),
        ("stubs", _) => with_arguments("stub", item),
        ("tools", register) => Ok(quote!(.#register(#item))),
        ("output_types", register) => Ok(quote!(.#register::<#item>())),
        (_, register) => referent(item).map(|name| quote!(.#register(#name, #item))),
    };
    match key_name.as_str() {
        "inputs" | "stubs" | "tools" | "output_types" | "guardrails" | "conditions" => {
            items(value).into_iter().map(one).collect()
        }
        _ => call(key, value),
    }
}

/// The builder call that one setting stands for.
fn call(key: &Ident, value: &Expr) -> Result<TokenStream> {
    let each = |method: &str| {
        let call = |item: &Expr| {
            let method = Ident::new(method, item.span());
            quote!(.#method(#item))
        };
        items(value).into_iter().map(call).collect()
    };
    Ok(match key.to_string().as_str() {
        "mcps" => each("mcp"),
        "tools" => each("tool"),
        "mcp_config" => each("mcp_config"),
        "knowledge_sources" => each("knowledge_source"),
        "skills" | "input_files" => items(value).into_iter().map(|item| quote!(.#key([#item]))).collect(),
        "resources" => items(value).into_iter().map(|pair| with_arguments("resource", pair)).collect::<Result<_>>()?,
        "require_approval_when" => {
            items(value).into_iter().map(|pair| with_arguments("require_approval_when", pair)).collect::<Result<_>>()?
        }
        "prompt" => with_arguments("prompt", value)?,
        "focus" if matches!(value, Expr::Tuple(_)) => with_arguments("focus", value)?,
        "focus" => quote!(.#key(#value, 2000)),
        "output" => quote!(.#key::<#value>()),
        "guardrail" | "guardrail_fn" | "guardrail_async" | "a2a" => each(&key.to_string()),
        "require_tool_use" | "require_approval"
            if matches!(value, Expr::Lit(syn::ExprLit { lit: syn::Lit::Bool(_), .. })) =>
        {
            quote!(.#key((#value).then_some("*")))
        }
        "review" => match value {
            Expr::Tuple(pair) if pair.elems.len() == 2 => {
                let name = referent(&pair.elems[0])?;
                let rounds = &pair.elems[1];
                quote!(.#key(#name, #rounds))
            }
            _ => referent(value).map(|name| quote!(.#key(#name, 3)))?,
        },
        "agent" | "manager_agent" => {
            let name = referent(value)?;
            quote!(.#key(#name))
        }
        "context" if items(value).is_empty() => quote!(.no_context()),
        "context" => {
            let names = items(value).into_iter().map(referent).collect::<Result<Vec<_>>>()?;
            quote!(.#key([#(#names),*]))
        }
        "mcp_connect_timeout" | "max_execution_time" if matches!(value, Expr::Lit(_)) => {
            quote!(.#key(::core::time::Duration::from_secs_f64(#value as f64)))
        }
        _ => quote!(.#key(#value)),
    })
}

/// A call whose several arguments are written as a tuple.
fn with_arguments(method: &str, value: &Expr) -> Result<TokenStream> {
    let Expr::Tuple(tuple) = value else {
        let fault = format!("expected a tuple\n  fix: write the arguments of the builder's `{method}` in parentheses");
        return Err(syn::Error::new_spanned(value, fault));
    };
    let method = Ident::new(method, value.span());
    let arguments = &tuple.elems;
    Ok(quote!(.#method(#arguments)))
}

/// The finished builder. If there are kickoff hooks, it takes `self` along to call them on.
fn hooks(members: &[Member], block: &ItemImpl) -> TokenStream {
    let calls = |kind: Kind| -> Vec<_> {
        let call = |member: &Member| {
            let ident = &member.ident;
            let wait = member.is_async.then(|| quote!(.await));
            let outcome = outcome_of(&quote_spanned!(ident.span()=> self.0.#ident(__subject) #wait));
            quote_spanned!(ident.span()=> let () = #outcome?;)
        };
        members.iter().filter(|member| member.kind == kind).map(call).collect()
    };
    let before = calls(Kind::BeforeKickoff);
    let after = calls(Kind::AfterKickoff);
    if before.is_empty() && after.is_empty() {
        return quote!(__builder);
    }
    let crewkit = crewkit();
    let name = &block.self_ty;
    let (generics, parameters, bounds) = block.generics.split_for_impl();
    quote! {
        struct __Hooks #generics (#name) #bounds;

        #[#crewkit::async_trait]
        impl #generics #crewkit::Hooks for __Hooks #parameters #bounds {
            async fn before_kickoff(&self, _: &#crewkit::RunContext, __subject: &mut #crewkit::Inputs) -> #crewkit::HookResult {
                #(#before)*
                ::core::result::Result::Ok(())
            }

            async fn after_kickoff(&self, _: &#crewkit::RunContext, __subject: &mut #crewkit::CrewOutput) -> #crewkit::HookResult {
                #(#after)*
                ::core::result::Result::Ok(())
            }
        }

        __builder.hooks(__Hooks(self))
    }
}
