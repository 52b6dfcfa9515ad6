#![doc = include_str!("../README.md")]

mod hyperparameters;
mod state;

use proc_macro::TokenStream;
use proc_macro_crate::{FoundCrate, crate_name};
use quote::{format_ident, quote};
use syn::{Data, DeriveInput, Error, Fields, FieldsNamed, Result, parse_macro_input};

/// Lists the fields of an algorithm, for all that saves, moves or records it. See the trait of this name.
#[proc_macro_derive(State, attributes(state))]
pub fn state(input: TokenStream) -> TokenStream {
    state::expand(&parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

/// Makes the fields of a struct settings, with defaults and checks. See the trait of this name.
#[proc_macro_derive(Hyperparameters, attributes(setting))]
pub fn hyperparameters(input: TokenStream) -> TokenStream {
    hyperparameters::expand(&parse_macro_input!(input))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

fn named_fields(input: &DeriveInput) -> Result<&FieldsNamed> {
    if let Data::Struct(data) = &input.data
        && let Fields::Named(fields) = &data.fields
    {
        return Ok(fields);
    }
    Err(Error::new_spanned(&input.ident, "expected a struct with named fields"))
}

/// The path of `stoke-learner` in the crate that is being compiled, which may have it only through the facade.
fn learner() -> proc_macro2::TokenStream {
    match (crate_name("stoke-learner"), crate_name("stoke-rl")) {
        (Ok(FoundCrate::Name(name)), _) => {
            let name = format_ident!("{name}");
            quote!(::#name)
        }
        (Err(_), Ok(FoundCrate::Name(name))) => {
            // The dependency has the name of its library, unless it is renamed.
            let name = format_ident!("{}", if name == "stoke_rl" { "stoke" } else { &name });
            quote!(::#name::learner)
        }
        _ => quote!(::stoke_learner),
    }
}
