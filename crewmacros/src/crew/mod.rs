//! `#[crew]`: an `impl` block becomes calls to the builders, after its YAML has been checked.

mod check;
mod files;
mod generate;
mod members;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, ItemImpl, Result};

use crate::crewkit;
use crate::settings::Settings;
use files::Files;
use members::Member;

#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "config", "agents", "tasks", "name", "llm", "cache", "mcp_connect_timeout", "mcp_config", "locked", "tools",
    "output_types", "guardrails", "conditions", "process", "manager_agent", "manager_llm", "planning", "planning_llm",
    "limits", "max_rpm", "max_concurrency", "description", "journal", "inputs", "secrets", "not_secret",
    "knowledge_sources", "knowledge_config", "embedder", "memory", "skills", "stubs",
];

pub(crate) fn expand(settings: Settings, mut block: ItemImpl) -> TokenStream {
    let crewkit = crewkit();
    let members = members::take_from(&mut block);
    // The methods are there even if the crew is at fault, so that their uses add no errors of their own.
    let (body, faults) = match members.and_then(|members| builder(&settings, &members, &block)) {
        Ok(body) => (body, None),
        Err(faults) => (quote!(#crewkit::Crew::builder()), Some(faults.into_compile_error())),
    };
    let allowance = faults.as_ref().map(|_| quote!(#[allow(dead_code)]));
    let name = &block.self_ty;
    let (generics, _, bounds) = block.generics.split_for_impl();
    quote! {
        #faults
        #allowance
        #block

        #[allow(dead_code)]
        impl #generics #name #bounds {
            /// The crew that this type declares, or everything that is wrong with it.
            pub fn crew(self) -> #crewkit::Result<#crewkit::Crew> {
                self.crew_builder().build()
            }

            /// The crew that this type declares, with room to add state, hooks or a runtime before it is built.
            pub fn crew_builder(self) -> #crewkit::CrewBuilder {
                #body
            }
        }
    }
}

fn builder(settings: &Settings, members: &[Member], block: &ItemImpl) -> Result<TokenStream> {
    settings.check("crew", SETTINGS)?;
    if let Some((_, path, _)) = &block.trait_ {
        return Err(Error::new_spanned(
            path,
            "#[crew] goes on a type's own `impl`\n  fix: write `impl YourCrew { … }`",
        ));
    }
    let mut files = Files::read(settings)?;
    let declared = check::check(&files, settings, members)?;
    files.embed_schemas(&declared)?;
    files.embed_lockfile()?;
    generate::builder(settings, &files, &declared, members, block)
}
