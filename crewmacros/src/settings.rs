//! The `key = value` list of an attribute.

use crewcore::base::text::suggest;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, ExprLit, Ident, Lit, Result, Token, parse_quote};

#[derive(Default)]
pub(crate) struct Settings(pub Vec<(Ident, Expr)>);

impl Parse for Settings {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let setting = |input: ParseStream<'_>| {
            let key = input.parse()?;
            // A bare key is a flag.
            let value = if input.parse::<Option<Token![=]>>()?.is_some() { input.parse()? } else { parse_quote!(true) };
            Ok((key, value))
        };
        Ok(Self(Punctuated::<_, Token![,]>::parse_terminated_with(input, setting)?.into_iter().collect()))
    }
}

impl Settings {
    /// Fails for a key that is repeated or not among `known`.
    pub fn check(&self, attribute: &str, known: &[&str]) -> Result<()> {
        for (index, (key, _)) in self.0.iter().enumerate() {
            if !known.iter().any(|known| key == known) {
                let fix = suggest(&key.to_string(), known.iter().copied(), "remove it");
                return Err(Error::new(
                    key.span(),
                    format!("`{key}` is not a setting of #[{attribute}]\n  fix: {fix}"),
                ));
            }
            if self.0[..index].iter().any(|(earlier, _)| earlier == key) {
                return Err(Error::new(key.span(), format!("`{key}` is set twice\n  fix: remove one")));
            }
        }
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<&Expr> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }
}

pub(crate) fn literal_text(value: &Expr) -> Option<String> {
    match value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        Expr::Group(group) => literal_text(&group.expr),
        _ => None,
    }
}

/// The items of `[a, b]`. Anything else stands for a list of one.
pub(crate) fn items(value: &Expr) -> Vec<&Expr> {
    if let Expr::Array(list) = value { list.elems.iter().collect() } else { vec![value] }
}
