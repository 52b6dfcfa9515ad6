//! `#[derive(State)]`.

use std::collections::HashSet;

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{DeriveInput, Error, Field, LitStr, Result};

/// The parts of a checkpoint that a run and the drivers keep for themselves.
const RESERVED: [&str; 7] =
    ["config", "logger", "normalization", "offline", "on_policy", "progress", "spaces"];

/// A field with its attributes.
struct Listed<'a> {
    field: &'a Field,
    part: String,
    optimizer: String,
    is_policy: bool,
    is_fresh: bool,
}

impl<'a> Listed<'a> {
    /// `None` for a field that is skipped.
    fn parse(field: &'a Field) -> Result<Option<Self>> {
        let name = field.ident.as_ref().map(|name| name.unraw().to_string()).unwrap_or_default();
        let (optimizer, mut is_skipped) = (format!("{name}_optimizer"), false);
        let mut listed = Self { field, part: name, optimizer, is_policy: false, is_fresh: false };
        for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("state")) {
            attribute.parse_nested_meta(|meta| {
                match meta.path.require_ident()?.to_string().as_str() {
                    "policy" => (listed.is_policy, listed.part) = (true, "policy".into()),
                    "part" => listed.part = meta.value()?.parse::<LitStr>()?.value(),
                    "optimizer" => listed.optimizer = meta.value()?.parse::<LitStr>()?.value(),
                    "fresh" => listed.is_fresh = true,
                    "skip" => is_skipped = true,
                    _ => {
                        return Err(
                            meta.error("expected `policy`, `part`, `optimizer`, `fresh` or `skip`")
                        );
                    }
                }
                Ok(())
            })?;
        }
        Ok((!is_skipped).then_some(listed))
    }
}

pub(crate) fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let fields = crate::named_fields(input)?.named.iter().map(Listed::parse);
    let fields: Vec<_> = fields.filter_map(Result::transpose).collect::<Result<_>>()?;
    let mut taken = HashSet::from(RESERVED);
    for Listed { field, part, is_policy, .. } in &fields {
        if !taken.insert(part) || *is_policy != (part == "policy") {
            let fault =
                format!("the part `{part}` is taken; name another by `#[state(part = \"..\")]`");
            let hint = "mark the policy, and no other field, by `#[state(policy)]`";
            return Err(Error::new_spanned(
                field,
                if *is_policy || part == "policy" { hint } else { &fault },
            ));
        }
    }

    let (learner, name) = (crate::learner(), &input.ident);
    let (generics, arguments, bounds) = input.generics.split_for_impl();
    let visits = |borrow: TokenStream| {
        let visit = |Listed { field, part, optimizer, is_policy, is_fresh }: &Listed| {
            let (ident, is_inherited) = (&field.ident, !is_policy && !is_fresh);
            let names = quote!(#learner::Names { part: #part, optimizer: #optimizer, is_inherited: #is_inherited });
            let value = quote_spanned!(field.ty.span()=> #borrow self.#ident);
            quote!(each(#names, #value);)
        };
        fields.iter().map(visit).collect::<TokenStream>()
    };
    let (shared, exclusive) = (visits(quote!(&)), visits(quote!(&mut)));
    let policy = fields.iter().find(|listed| listed.is_policy).map(|listed| {
        let (ident, holder) = (&listed.field.ident, &listed.field.ty);
        quote! {
            impl #generics #learner::HasPolicy for #name #arguments #bounds {
                type Policy = <#holder as #learner::HasPolicy>::Policy;

                fn policy(&self) -> &Self::Policy {
                    #learner::HasPolicy::policy(&self.#ident)
                }

                fn policy_mut(&mut self) -> &mut Self::Policy {
                    #learner::HasPolicy::policy_mut(&mut self.#ident)
                }
            }
        }
    });
    Ok(quote! {
        impl #generics #learner::State for #name #arguments #bounds {
            fn fields<'state>(&'state self, each: &mut dyn FnMut(#learner::Names, &'state dyn #learner::Field)) {
                #shared
            }

            fn fields_mut(&mut self, each: &mut dyn FnMut(#learner::Names, &mut dyn #learner::Field)) {
                #exclusive
            }
        }

        impl #generics #learner::Carried for #name #arguments #bounds {
            fn carry(&mut self, carrier: &mut #learner::Carrier) {
                #learner::State::fields_mut(self, &mut |_, field| field.carry_field(carrier));
            }
        }

        #policy
    })
}
