//! How one input affects the way that others are read.
//!
//! Column types, date order and decimal separators are decided by all files together. A run that reads only some must
//! decide alike, so it also reads the few files that hold the evidence.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use crate::engine::ResultColumn;

/// What an input contributes to the schema of `src`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InputProfile {
    /// A digest of its format and its column names, in order. `None` if it holds no table.
    pub header: Option<String>,
    /// The type that each column has when the input is read alone, unless it has no values to infer one from.
    pub types: BTreeMap<String, String>,
    /// The number and date conventions that its values prove, each with its column.
    pub format_evidence: BTreeSet<String>,
    /// Whether the evidence of other inputs can change one of its values.
    pub is_ambiguous: bool,
}

/// Adds to `selected` the inputs without which it might not be read as all of `profiles` are, into `columns`.
pub(super) fn add_deciding_inputs(
    selected: &mut BTreeSet<String>,
    profiles: &[(&String, &InputProfile)],
    columns: &[ResultColumn],
) {
    // The first input with each header decides the order of the columns, unless all have the same one.
    let first_inputs = find_first_inputs(profiles, |profile| Vec::from_iter(&profile.header));
    if first_inputs.len() > 1 {
        selected.extend(first_inputs.into_values().cloned());
    }
    for column in columns {
        let inputs_by_type = find_first_inputs(profiles, |profile| {
            Vec::from_iter(profile.types.get(&column.name))
        });
        let type_name = column.sql_type.to_string();
        if list_selected(profiles, selected)
            .any(|profile| profile.types.get(&column.name) == Some(&type_name))
        {
            continue;
        }
        match inputs_by_type.get(&type_name) {
            Some(key) => drop(selected.insert((*key).clone())),
            // Only several types together give this one.
            None => selected.extend(inputs_by_type.into_values().cloned()),
        }
    }
    if list_selected(profiles, selected).any(|profile| profile.is_ambiguous) {
        let known: HashSet<_> = list_selected(profiles, selected)
            .flat_map(|profile| &profile.format_evidence)
            .collect();
        let mut inputs_by_evidence =
            find_first_inputs(profiles, |profile| Vec::from_iter(&profile.format_evidence));
        inputs_by_evidence.retain(|evidence, _| !known.contains(evidence));
        selected.extend(inputs_by_evidence.into_values().cloned());
    }
}

/// The first input with each header, and with each piece of format evidence.
pub(super) fn list_reference_inputs(profiles: &[(&String, &InputProfile)]) -> BTreeSet<String> {
    let first_inputs = find_first_inputs(profiles, |profile| {
        profile
            .header
            .iter()
            .chain(&profile.format_evidence)
            .collect()
    });
    first_inputs.into_values().cloned().collect()
}

/// Whether an input that is in both lists may be read differently among `new` than it was among `old`.
pub(super) fn has_evidence_changed(
    old: &[(&String, &InputProfile)],
    new: &[(&String, &InputProfile)],
) -> bool {
    let list_evidence = |profiles| {
        find_first_inputs(profiles, |profile| Vec::from_iter(&profile.format_evidence)).into_keys()
    };
    old.iter().any(|(_, profile)| profile.is_ambiguous)
        && !list_evidence(old).eq(list_evidence(new))
}

fn list_selected<'a>(
    profiles: &[(&'a String, &'a InputProfile)],
    selected: &BTreeSet<String>,
) -> impl Iterator<Item = &'a InputProfile> {
    profiles
        .iter()
        .filter(|(key, _)| selected.contains(*key))
        .map(|(_, profile)| *profile)
}

/// For each feature that `list_features` gives, the key of the first input that has it.
fn find_first_inputs<'a>(
    profiles: &[(&'a String, &'a InputProfile)],
    list_features: impl Fn(&'a InputProfile) -> Vec<&'a String>,
) -> BTreeMap<&'a String, &'a String> {
    let mut first_inputs = BTreeMap::new();
    for (key, profile) in profiles {
        for feature in list_features(profile) {
            first_inputs.entry(feature).or_insert(*key);
        }
    }
    first_inputs
}
