//! `#[derive(Hyperparameters)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, DeriveInput, Expr, Result};

/// The `#[setting(..)]` of a field or of the struct.
#[derive(Default)]
struct Options {
    default: Option<Expr>,
    check: Option<Expr>,
    is_flattened: bool,
    is_nested: bool,
}

impl Options {
    fn parse(attributes: &[Attribute]) -> Result<Self> {
        let mut options = Self::default();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("setting"))
        {
            attribute.parse_nested_meta(|meta| {
                match meta.path.require_ident()?.to_string().as_str() {
                    "default" => options.default = Some(meta.value()?.parse()?),
                    "check" => options.check = Some(meta.value()?.parse()?),
                    "flatten" => options.is_flattened = true,
                    "nested" => options.is_nested = true,
                    _ => return Err(meta.error("expected `default`, `check`, `flatten` or `nested`")),
                }
                Ok(())
            })?;
        }
        Ok(options)
    }
}

pub(crate) fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let (learner, name) = (crate::learner(), &input.ident);
    let (this, support) = (quote!(#learner::Hyperparameters), quote!(#learner::hyperparameters));
    let (generics, arguments, bounds) = input.generics.split_for_impl();

    let [mut defaults, mut keys, mut writes, mut reads, mut checks, mut deref] =
        [(); 6].map(|()| quote!());
    for field in &crate::named_fields(input)?.named {
        let (options, ident, kind) = (Options::parse(&field.attrs)?, &field.ident, &field.ty);
        let key = ident.as_ref().map(|ident| ident.unraw().to_string());
        let default = options
            .default
            .map_or(quote!(::core::default::Default::default()), |value| quote!(#value));
        defaults.extend(quote!(#ident: #default,));
        checks.extend(options.check.map(|check| quote!((#check)(#key, &self.#ident)?;)));
        if options.is_nested {
            checks.extend(quote!(#support::check_nested(#key, &self.#ident)?;));
        }
        if !options.is_flattened {
            keys.extend(quote!(keys.push(#key);));
            writes.extend(quote!(fields.serialize_field(#key, &self.#ident)?;));
            reads.extend(quote! {
                if key == #key {
                    self.#ident = map.next_value()?;
                    return ::core::result::Result::Ok(true);
                }
            });
            continue;
        }
        keys.extend(quote!(<#kind as #this>::keys(keys);));
        writes.extend(quote!(#this::write(&self.#ident, fields)?;));
        reads.extend(quote! {
            if #this::read(&mut self.#ident, key, map)? {
                return ::core::result::Result::Ok(true);
            }
        });
        checks.extend(quote!(#this::check_settings(&self.#ident)?;));
        deref.extend(quote! {
            impl #generics ::core::ops::Deref for #name #arguments #bounds {
                type Target = #kind;

                fn deref(&self) -> &#kind {
                    &self.#ident
                }
            }

            impl #generics ::core::ops::DerefMut for #name #arguments #bounds {
                fn deref_mut(&mut self) -> &mut #kind {
                    &mut self.#ident
                }
            }
        });
    }
    checks.extend(Options::parse(&input.attrs)?.check.map(|check| quote!((#check)(self)?;)));

    let mut with_lifetime = input.generics.clone();
    with_lifetime.params.insert(0, syn::parse_quote!('de));
    let (with_lifetime, result) =
        (with_lifetime.split_for_impl().0, quote!(::core::result::Result));
    Ok(quote! {
        impl #generics #this for #name #arguments #bounds {
            fn keys(keys: &mut ::std::vec::Vec<&'static str>) {
                #keys
            }

            fn write<__S: #support::SerializeStruct>(&self, fields: &mut __S) -> #result<(), __S::Error> {
                #writes
                #result::Ok(())
            }

            fn read<'de, __M: #support::MapAccess<'de>>(&mut self, key: &str, map: &mut __M) -> #result<bool, __M::Error> {
                #reads
                #result::Ok(false)
            }

            fn check_settings(&self) -> #learner::Result<()> {
                #checks
                #result::Ok(())
            }
        }

        impl #generics ::core::default::Default for #name #arguments #bounds {
            fn default() -> Self {
                Self { #defaults }
            }
        }

        impl #generics #support::Serialize for #name #arguments #bounds {
            fn serialize<__S: #support::Serializer>(&self, serializer: __S) -> #result<__S::Ok, __S::Error> {
                #support::serialize(self, serializer)
            }
        }

        impl #with_lifetime #support::Deserialize<'de> for #name #arguments #bounds {
            fn deserialize<__D: #support::Deserializer<'de>>(deserializer: __D) -> #result<Self, __D::Error> {
                #support::deserialize(deserializer)
            }
        }

        #deref
    })
}
