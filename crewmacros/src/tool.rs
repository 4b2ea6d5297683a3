//! `#[tool]`: a function becomes one of the same name that makes a `Tool`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Attribute, Error, FnArg, GenericArgument, Ident, ItemFn, Pat, PatType, PathArguments, Result, Type, Visibility,
};

use crate::settings::{Settings, literal_text};
use crate::{crewkit, outcome_of, typed};

/// What the function's arguments add to the generated code.
#[derive(Default)]
struct Arguments {
    /// The fields of the struct that the model's arguments are read into.
    fields: Vec<TokenStream>,
    /// The expression for each of the function's arguments.
    passed: Vec<TokenStream>,
    states: Vec<Type>,
    /// The struct's type parameters, and the types that they stand for.
    parameters: Vec<Ident>,
    types: Vec<TokenStream>,
}

pub(crate) fn expand(settings: Settings, function: ItemFn) -> TokenStream {
    let crewkit = crewkit();
    let visibility = function.vis.clone();
    let name = function.sig.ident.clone();
    let is_outer =
        |attribute: &&Attribute| ["doc", "cfg", "deprecated"].iter().any(|kept| attribute.path().is_ident(kept));
    let outer: Vec<_> = function.attrs.iter().filter(is_outer).cloned().collect();
    let is_method = function.sig.receiver().is_some();
    // The function is there even if it is at fault, so that its uses add no errors of their own.
    let body = body(&settings, function).unwrap_or_else(Error::into_compile_error);
    if is_method {
        return body;
    }
    quote! {
        #(#outer)*
        #visibility fn #name() -> #crewkit::Tool { #body }
    }
}

fn body(settings: &Settings, mut function: ItemFn) -> Result<TokenStream> {
    settings.check("tool", &["name", "description", "safe_to_repeat"])?;
    let crewkit = crewkit();
    let ident = function.sig.ident.clone();
    if function.sig.generics.type_params().next().is_some() {
        return Err(Error::new_spanned(&function.sig.generics, "a tool cannot be generic\n  fix: name its types"));
    }
    let name =
        settings.get("name").map_or_else(|| ident.unraw().to_string().into_token_stream(), ToTokens::to_token_stream);
    let mut arguments = Arguments::default();
    for argument in &mut function.sig.inputs {
        match argument {
            FnArg::Typed(argument) => arguments.add(argument)?,
            FnArg::Receiver(_) => {
                let fault =
                    "a tool is a free function\n  fix: move it out of the `impl`, and take a `State<T>` for `self`";
                return Err(Error::new_spanned(argument, fault));
            }
        }
    }
    let description = match (settings.get("description"), doc_comment(&function.attrs)) {
        (Some(description), _) => description.to_token_stream(),
        (None, text) if !text.is_empty() => text.into_token_stream(),
        (None, _) => {
            let fault = "a tool needs a description, which is all that a model knows of it\n  fix: add a doc comment";
            return Err(Error::new(ident.span(), fault));
        }
    };
    let Arguments { fields, passed, states, parameters, types } = arguments;
    let run = match function.sig.asyncness {
        Some(_) => {
            let outcome = outcome_of(&quote!(#ident(#(#passed),*).await));
            quote!(async move #outcome)
        }
        None => {
            let outcome = outcome_of(&quote!(#ident(#(#passed),*)));
            quote!(#crewkit::internal::macros::off_thread(move || #outcome))
        }
    };
    function.vis = Visibility::Inherited;
    function.attrs.retain(|attribute| !attribute.path().is_ident("deprecated"));
    let readable = typed::readable();
    let is_safe_to_repeat = settings.get("safe_to_repeat").into_iter();
    let make = quote_spanned!(function.sig.output.span()=> __tool::<#(#types,)* _, _>);
    Ok(quote! {
        #function
        #readable
        struct __Arguments<#(#parameters),*> { #(#fields),* }
        // Each argument's type meets one bound in one place, so a wrong one makes one error.
        fn __tool<#(#parameters: #crewkit::internal::macros::Argument,)* __T, __F>(
            run: impl Fn(__Arguments<#(#parameters),*>, #crewkit::RunContext) -> __F + Send + Sync + 'static,
        ) -> #crewkit::Tool
        where
            __T: #crewkit::serde::Serialize + 'static,
            __F: ::std::future::Future<Output = ::std::result::Result<__T, #crewkit::BoxError>> + Send + 'static,
        {
            #crewkit::Tool::new(#name, #description, run)
        }
        let tool = #make(|__arguments, __context| #run);
        #(let tool = #crewkit::internal::macros::needing::<#states>(tool);)*
        tool #(.safe_to_repeat(#is_safe_to_repeat))*
    })
}

impl Arguments {
    fn add(&mut self, argument: &mut PatType) -> Result<()> {
        let crewkit = crewkit();
        let (borrow, owned) = match &*argument.ty {
            Type::Reference(reference) => (Some(quote!(&)), &*reference.elem),
            other => (None, other),
        };
        let last_segment = if let Type::Path(path) = owned { path.path.segments.last() } else { None };
        match last_segment.map(|segment| (segment.ident.to_string(), &segment.arguments)) {
            Some((name, PathArguments::None)) if name == "RunContext" => {
                self.passed.push(quote!(#borrow __context.clone()))
            }
            Some((name, PathArguments::AngleBracketed(generics))) if name == "State" => {
                let Some(GenericArgument::Type(state)) = generics.args.first() else {
                    return Err(Error::new_spanned(generics, "`State` takes a type"));
                };
                self.passed.push(quote!(#borrow #crewkit::internal::macros::state::<#state>(&__context)?));
                self.states.push(state.clone());
            }
            _ => {
                let Pat::Ident(pattern) = &*argument.pat else {
                    let fault = "a tool's argument needs a name for the model to use\n  fix: write `name: Type`";
                    return Err(Error::new_spanned(&argument.pat, fault));
                };
                // Doc comments are not allowed on arguments, so they move to the field and describe it in the schema.
                let is_for_field = |attribute: &mut Attribute| {
                    ["doc", "serde", "schemars"].iter().any(|name| attribute.path().is_ident(name))
                };
                let name = &pattern.ident;
                let attributes = Vec::from_iter(argument.attrs.extract_if(.., is_for_field));
                let mut kind = match borrow {
                    Some(_) => quote_spanned!(owned.span()=> <#owned as ::std::borrow::ToOwned>::Owned),
                    None => quote!(#owned),
                };
                // An attribute of serde's or schemars' may need the very type, or read one that has neither trait.
                if attributes.iter().all(|attribute| attribute.path().is_ident("doc")) {
                    let parameter = format_ident!("__A{}", self.parameters.len());
                    self.types.push(std::mem::replace(&mut kind, quote!(#parameter)));
                    self.parameters.push(parameter);
                }
                self.fields.push(quote!(#(#attributes)* #name: #kind));
                self.passed.push(quote!(#borrow __arguments.#name));
            }
        }
        Ok(())
    }
}

fn doc_comment(attributes: &[Attribute]) -> String {
    let docs = attributes.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let lines = docs.filter_map(|attribute| literal_text(&attribute.meta.require_name_value().ok()?.value));
    let lines: Vec<_> = lines.map(|line| line.strip_prefix(' ').unwrap_or(&line).to_owned()).collect();
    lines.join("\n").trim().to_owned()
}
