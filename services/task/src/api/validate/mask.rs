//! Applying an `update_mask`.

use std::collections::BTreeSet;

use legwork_common::{Error, Result, text};
use legwork_proto::json::to_dynamic;
use prost::Name;
use prost_reflect::{DynamicMessage, ReflectMessage};
use prost_types::FieldMask;

/// Copies the masked fields of `given` to `target`; without a mask, the fields that are set. As AIP-161 asks, the
/// `output_only` ones are passed over.
pub fn masked<M: Name + Default>(
    target: &mut M,
    given: &M,
    mask: Option<&FieldMask>,
    output_only: &[&str],
) -> Result<()> {
    let unreadable = |error| Error::invalid("the request", format!("cannot be read: {error}"));
    let (mut merged, given) = (to_dynamic(target)?, to_dynamic(given).map_err(unreadable)?);
    let paths = match mask.map(|mask| mask.paths.as_slice()).unwrap_or_default() {
        [] => set_paths(&given),
        [all] if all == "*" => given.descriptor().fields().map(|field| field.name().to_owned()).collect(),
        paths => paths.to_vec(),
    };
    // A path that is repeated a million times is copied once.
    let paths = BTreeSet::from_iter(paths);
    for path in paths.iter().filter(|path| !output_only.contains(&path.as_str())) {
        copy(&mut merged, &given, path).ok_or_else(|| {
            let fields: Vec<_> = given.descriptor().fields().map(|field| field.name().to_owned()).collect();
            let known: Vec<_> = fields.iter().map(String::as_str).filter(|name| !output_only.contains(name)).collect();
            Error::invalid(
                "update_mask",
                format!("names {:?}, which is not one of {}", text::head(path, 80), known.join(", ")),
            )
        })?;
    }
    *target = merged.transcode_to()?;
    Ok(())
}

/// Our own messages are merged field by field; a well-known type is one value.
fn is_ours(message: &DynamicMessage) -> bool {
    message.descriptor().package_name().starts_with("legwork.")
}

fn set_paths(message: &DynamicMessage) -> Vec<String> {
    let paths = message.fields().flat_map(|(field, value)| match value.as_message().filter(|inner| is_ours(inner)) {
        Some(inner) => set_paths(inner).iter().map(|path| format!("{}.{path}", field.name())).collect(),
        None => vec![field.name().to_owned()],
    });
    paths.collect()
}

fn copy(target: &mut DynamicMessage, given: &DynamicMessage, path: &str) -> Option<()> {
    let (name, rest) = path.split_once('.').map_or((path, None), |(name, rest)| (name, Some(rest)));
    let field = given.descriptor().get_field_by_name(name)?;
    let value = given.get_field(&field);
    match rest {
        Some(rest) => copy(
            target.get_field_mut(&field).as_message_mut()?,
            value.as_message().filter(|inner| is_ours(inner))?,
            rest,
        )?,
        None if given.has_field(&field) => target.set_field(&field, value.into_owned()),
        None => target.clear_field(&field),
    }
    Some(())
}
