//! `#[typed]`: serde's and schemars' derives, through crewkit's own copies of them.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, Error};

use crate::crewkit;
use crate::settings::Settings;

pub(crate) fn expand(settings: Settings, item: DeriveInput) -> TokenStream {
    let fault = settings.check("typed", &[]).err().map(Error::into_compile_error);
    let crewkit = crewkit();
    let readable = readable();
    quote! {
        #fault
        #[derive(#crewkit::serde::Serialize)]
        #readable
        #item
    }
}

/// The attributes that give a type a schema, and let it be read from JSON.
pub(crate) fn readable() -> TokenStream {
    let crewkit = crewkit();
    let serde = format!("{crewkit}::serde");
    let schemars = format!("{crewkit}::schemars");
    quote! {
        #[derive(#crewkit::serde::Deserialize, #crewkit::schemars::JsonSchema)]
        #[serde(crate = #serde)]
        #[schemars(crate = #schemars)]
    }
}
